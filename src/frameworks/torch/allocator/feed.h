/* Turns a trace into what one device's allocator was asked, and what it then really held. */
#pragma once

#include "memory/memory.h"
#include "memory/private_pools.h"

/* A lane is one stream in one pool, and memory serves only its own. Streams are addresses, so
 * their top bits are free. */
static inline uint64_t lane_of(uint64_t stream, const struct private_pool *pool) {
    return pool ? stream ^ (uint64_t)pool->number << 48 : stream;
}

enum step_kind {
    STEP_GRANTED,
    STEP_FREED,
    STEP_REFUSED, /* PyTorch gave up on a request */
    STEP_OUTSIDE, /* only the memory around the pool changed */
};

struct step {
    enum step_kind kind;
    bool is_failure; /* the one that the feed ends with */
    bool released;   /* the pool gave memory back, and no refusal made it */
    uint64_t time_us;
    size_t offset; /* of a request's record */
    uint64_t address, bytes;
    uint64_t lane;
    bool is_private;
    struct trace_site site;
    bool grew, in_expandable; /* for this block the pool took memory, and of which kind */
    bool retried;             /* the driver refused this request at first */
    uint64_t reserved_before; /* at the step before */
    uint64_t reserved_least;  /* before it grew */
    uint64_t reserved;
    uint64_t libraries; /* what the process holds outside the pool */
    uint64_t custom;    /* a custom allocator's segments: PyTorch counts them even while asleep */
    uint64_t others;    /* the rest of the card: contexts and other processes */
};

struct feed {
    const struct refusal *failure;
    int device;
    unsigned pool_number; /* PyTorch's; any other is replayed as a library's memory */
    uint64_t capacity;
    uint64_t fixed_others; /* the caller may set it, as `others` in struct allocator_case */
    struct memory *memory; /* of the driver's calls alone */
    const struct usage *usage;
    /* The lanes that gave back large memory, and small memory, since the step before. */
    GHashTable *released_lanes[2];
    bool spilled, refused_with_room;
    bool keeps_back; /* the driver refused a request that there was just room for */

    struct records records;
    bool ended;
    uint64_t reserved, last_reserved, mapped_since, others, custom;
    GHashTable *custom_segments; /* the offsets of their reserved ranges */
    GHashTable *growing_threads;
    bool has_private_pools, may_spill;
    struct {
        uint64_t stream;
        const struct private_pool *pool;
    } last_block;
    bool has_grown, released, released_on_refusal, lists_streams;
    struct {
        bool happened;
        uint32_t thread, python_stack;
        uint64_t others;
    } refusal;
};

/* With no failure, it runs to the trace's end. */
void feed_open(struct feed *feed, const struct process *process, int device,
               const struct refusal *failure);
bool feed_next(struct feed *feed, struct step *step);
void feed_close(struct feed *feed);
