/* Every range of addresses that the simulated driver has handed out. */
#pragma once

#include "sim/driver/charges.h"

#include <cuda.h>
#include <uthash.h>

#pragma GCC visibility push(hidden)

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
    struct charge charge;
    UT_hash_handle hh;
};

/* Address space that costs nothing until it is touched, or 0. */
CUdeviceptr reserve_addresses(size_t bytes);
/* Charges for the block as its kind demands, and finds it an address if it has none. Returns null
 * if it does not fit. */
struct block *block_add(struct block wanted);
void block_remove(struct block *block);
CUresult block_free(enum kind kind, CUdeviceptr address);
void blocks_free_all_of(CUcontext owner);
struct block *blocks_first(void);
struct block *block_at(CUdeviceptr address);
struct block *block_overlapping(CUdeviceptr address, size_t bytes);

#pragma GCC visibility pop
