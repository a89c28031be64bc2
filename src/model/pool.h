/* The layout of PyTorch's pool on one device. */
#pragma once

#include "model/memory.h"

/* One driver allocation, or adjoining mappings of one expandable segment. */
struct segment {
    uint64_t address, bytes, stream;
    uint64_t stranded; /* idle bytes that a cache flush cannot give back */
    uint64_t largest_hole;
    unsigned block_count;
    const struct allocation *largest_block;
};

struct pool {
    uint64_t reserved;
    uint64_t stranded;
    uint64_t wholly_idle;
    uint64_t largest_hole;
    GArray *stranding;    /* struct segment with stranded bytes, most first */
    GHashTable *backings; /* the set of those that are the pool's */
};

/* `blocks` holds the device's struct allocation pointers. It is left sorted by address. */
struct pool pool_measure(const struct memory *memory, int ordinal, GPtrArray *blocks);
void pool_clear(struct pool *pool);
