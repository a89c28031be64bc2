/* How blocks lie in the segments of one pool on a device, or of all of them. */
#pragma once

#include "memory/memory.h"
#include "memory/private_pools.h"

/* One driver allocation, or adjoining mappings of one expandable segment. */
struct segment {
    uint64_t address, bytes, stream;
    uint64_t stranded; /* idle bytes that a cache flush cannot give back */
    uint64_t largest_hole;
    unsigned block_count;
    const struct allocation *largest_block;
};

struct private_total {
    const struct private_pool *pool;
    uint64_t reserved, idle;
};

/* Segments that are known to be private count only in `reserved` and the `private_` members. */
struct layout {
    uint64_t reserved;
    uint64_t stranded;
    uint64_t unplaced_idle; /* the part of that in pools whose holes are not known */
    uint64_t wholly_idle;
    uint64_t surely_releasable; /* the part of that which cannot be a private pool's */
    uint64_t largest_hole;
    GArray *stranding;  /* struct segment with stranded bytes, most first */
    bool knows_private; /* all of them are known */
    uint64_t private_idle;
    GArray *private_totals; /* struct private_total, most idle first */
    GPtrArray *owners;      /* struct pool: each that has a segment */
    GHashTable *backings;   /* the set of those that are the pool's */
};

/* `blocks` holds the device's struct allocation pointers. It is left sorted by address. `only` is
 * NULL for all pools. */
struct layout layout_measure(const struct memory *memory, int ordinal, const struct pool *only,
                             GPtrArray *blocks);
void layout_clear(struct layout *layout);

/* The pool without addresses whose segment this range is, or NULL. */
const struct pool *unplaced_pool_in(const struct memory *memory, struct range *range);

static inline uint64_t layout_idle(const struct layout *layout) {
    return layout->stranded + layout->wholly_idle + layout->private_idle;
}
