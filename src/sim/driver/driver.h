/* What the simulated driver's files share. One lock guards all of it, and the functions here
 * expect it to be held. */
#pragma once

#include "sim/driver/cards.h"
#include "sim/variants.h"

#include <pthread.h>
#include <uthash.h>

#pragma GCC visibility push(hidden)

/* entry.c */

pthread_mutex_t *lock_driver(void);
void unlock_driver(pthread_mutex_t **held);
/* The error that SIMGPU_FAIL asks of this call, or CUDA_SUCCESS. */
CUresult injected_error(const char *function);
CUresult sticky_error(void);

#define TRY(call)                                                                                  \
    do {                                                                                           \
        CUresult failure = (call);                                                                 \
        if (failure)                                                                               \
            return failure;                                                                        \
    } while (0)

#define LOCKED __attribute__((cleanup(unlock_driver), unused)) pthread_mutex_t *held = lock_driver()

/* These begin an exported function, and hold the lock until it returns. */
#define ENTER                                                                                      \
    LOCKED;                                                                                        \
    TRY(sticky_error() ?: injected_error(__func__))
#define ENTER_DESPITE_STICKY_ERROR                                                                 \
    LOCKED;                                                                                        \
    TRY(injected_error(__func__))

/* Defines a function and its _ptsz twin, for which a null `stream` is the thread's own. */
#define WITH_TWIN(name, parameters, result)                                                        \
    CUresult name parameters {                                                                     \
        ENTER;                                                                                     \
        return result;                                                                             \
    }                                                                                              \
    CUresult name##_ptsz parameters {                                                              \
        ENTER;                                                                                     \
        stream = stream ?: CU_STREAM_PER_THREAD;                                                   \
        return result;                                                                             \
    }

static inline uint64_t round_up(uint64_t bytes, uint64_t step) {
    return (bytes + step - 1) / step * step;
}

/* devices.c */

int driver_version(void);
CUresult place_of(CUmemLocation location, int *place);

/* contexts.c */

struct CUctx_st {
    int device;
    bool active;
    unsigned retains;
};

/* Why the thread's context cannot be used, or CUDA_SUCCESS. */
CUresult context_error(void);
CUcontext current_context(void);

/* blocks.c */

enum kind { PLAIN, MANAGED, PINNED, REGISTERED, ARRAY, MIPMAP, BORROWED, MAPPED, POOLED, GRAPH };

struct block {
    CUdeviceptr address;
    size_t bytes;
    enum kind kind;
    int place;
    CUcontext owner;           /* null for memory that outlives contexts */
    struct physical *physical; /* MAPPED */
    CUmemoryPool pool;         /* POOLED */
    unsigned references;       /* BORROWED: opens. GRAPH: nodes, and one more while it is live. */
    bool live;                 /* GRAPH: launched and not yet freed */
    uint64_t origin[2];        /* BORROWED: the lender's pid and address */
    uint64_t charged;          /* its size on the card, or in its page */
    struct shared_page *page;  /* PLAIN, if it is small and the driver rounds */
    UT_hash_handle hh;
};

/* Address space that costs nothing until it is touched, or 0. */
CUdeviceptr reserve_addresses(size_t bytes);
/* Charges for the block as its kind demands, and finds it an address if it has none. Returns null
 * if it does not fit. */
struct block *block_add(struct block wanted);
/* The same, for a block that the current context owns. */
CUresult block_allocate(enum kind kind, size_t bytes, CUdeviceptr *address);
void block_remove(struct block *block);
CUresult block_free(enum kind kind, CUdeviceptr address);
void blocks_free_all_of(CUcontext owner);
struct block *blocks_first(void);
struct block *block_at(CUdeviceptr address);
struct block *block_overlapping(CUdeviceptr address, size_t bytes);

/* charges.c */

/* These return false if it does not fit. */
bool charge(int place, uint64_t bytes);
bool charge_block(struct block *block);
void refund_block(const struct block *block);

/* pools.c */

struct CUmemPoolHandle_st {
    int place;
    bool destroyed;
    uint64_t threshold, used, reserved, used_high, reserved_high;
    CUmemoryPool next;
};

/* Reserves enough for `bytes` more than the pool has in use. */
bool pool_make_room(CUmemoryPool pool, uint64_t bytes);
void pool_use(CUmemoryPool pool, uint64_t bytes);
void pool_trim(CUmemoryPool pool, uint64_t keep);
void pool_free(struct block *block);
void pools_release_excess(void);

/* streams.c */

struct CUstream_st {
    int device;
    CUgraph capture; /* null unless it is capturing */
    CUstream next;
};

CUresult find_stream(CUstream *stream);

/* refusals.c */

CUresult own_use_error(void);
CUresult as_pin_result(CUresult status);
CUresult residency_error(void);

/* capture.c */

/* Fails, and spoils the capture, if one forbids this thread to make an unsafe call. */
CUresult unsafe_call_error(void);
/* The same, for a call that cannot be captured on this stream. */
CUresult uncapturable_error(CUstream stream);
CUresult spoiled_error(CUstream stream);

/* graphs.c */

struct CUgraph_st {
    struct node *nodes;
    size_t node_count;
    unsigned references;
    /* The capture that made it. */
    uint64_t id;
    pthread_t thread;
    CUstreamCaptureMode mode;
    bool spoiled;
    CUgraph next_capture;
};

CUresult graph_add_allocation(CUgraph graph, int place, size_t bytes, CUdeviceptr *address);
CUresult graph_add_free(CUgraph graph, struct block *block);
CUresult graph_block_free(struct block *block);
void graph_release(CUgraph graph);

#pragma GCC visibility pop
