/* What a process holds on one device, or in pinned host memory, added up for reports. */
#pragma once

#include "load/place.h"
#include "memory/listing.h"
#include "scene/layout.h"
#include "tensors/census.h"

#define UNKNOWN_BYTES UINT64_MAX

/* The lines that are known add up to the capacity plus `overcommitted`. */
struct ledger {
    uint64_t in_pools, stranded, releasable, private_pools, libraries, unattributed;
    uint64_t rounded_up; /* by the driver: an estimate, and no more than its free memory shows */
    uint64_t other_processes, free;
    uint64_t overcommitted;
    uint64_t asleep; /* apart from the rest: tensors with no memory mapped under them */
};

struct source_line_total {
    struct place place;
    uint64_t bytes;
    unsigned count;
};

struct library_total {
    const char *name; /* NULL if unknown */
    uint64_t bytes;
};

/* One pool's part of an inventory. */
struct pool_total {
    const struct pool *pool;
    uint64_t in_use;
    unsigned block_count;
    const struct layout *layout; /* of the segments that it took from the driver */
    /* A pool may also be cut from another's blocks, which then count as in use. */
    uint64_t carved; /* those blocks' bytes */
    uint64_t inner_in_use;
    GPtrArray *inner; /* struct allocation: its blocks in them, largest first */
};

/* Not so where pools lie side by side in one segment, which counts as the first one's. */
static inline bool pool_has_own_segments(const struct pool_total *total) {
    return total->in_use + layout_idle(total->layout) == total->layout->reserved;
}

struct inventory {
    int where;
    const struct card *card;
    const struct usage *usage;
    const struct framework *framework; /* whose advice applies: a pool's here, or the process's */
    const struct framework *wording;   /* whose noun suits all the blocks that have been here */
    bool has_pool;
    GArray *pools;        /* struct pool_total, for those with anything here; most held first */
    struct layout layout; /* of them all */
    enum flush flush;     /* at a pool's refusal here at this very moment */
    struct ledger ledger;
    struct listing listing;
    GPtrArray *live;   /* struct allocation: blocks and direct allocations, largest first */
    GArray *lines;     /* struct source_line_total, largest first */
    GArray *libraries; /* struct library_total for the direct allocations, largest first */
    struct census census;
    uint64_t contexts; /* their cost, which is part of `unattributed`; or UNKNOWN_BYTES */
    uint64_t rounding; /* granted beyond what was wanted, where that is known */
    bool is_under_wsl, may_spill;
    bool is_kept_back; /* at this moment the driver refuses a request that `free` would cover */

    /* A block that is partly asleep is both here and in `live`, each time with that part's size. */
    GPtrArray *asleep;        /* struct allocation, largest first */
    GArray *asleep_lines;     /* struct source_line_total, largest first */
    uint64_t asleep_reserved; /* what waking takes: with the idle memory of their segments */
    GPtrArray *parts;         /* owns those copies */
};

/* With no `identifier` the lines, libraries and census are empty, which is much quicker. */
struct inventory *inventory_new(const struct memory *memory, struct identifier *identifier,
                                int where);
/* Gives such an inventory its lines and libraries after all. */
void inventory_add_sources(struct inventory *inventory, struct catalog *catalog);
void inventory_free(struct inventory *inventory);

/* The pool of `framework`, or NULL. */
const struct pool_total *inventory_framework_pool(const struct inventory *inventory);
/* NULL if the pool has nothing here. */
const struct pool_total *inventory_pool(const struct inventory *inventory, const struct pool *pool);

/* An allocation's share of `ledger.rounded_up`. */
uint64_t inventory_rounding_of(const struct inventory *inventory,
                               const struct allocation *allocation);

/* The bytes that the program wanted before any rounding, or UNKNOWN_BYTES. */
uint64_t wanted_bytes(const struct catalog *catalog, struct trace_site site);

/* What is in use over time: tensors where there is a pool, else all that is held. */
const struct timeline *usage_in_use(const struct usage *usage);
