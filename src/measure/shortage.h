/* How far a refused request was from fitting on its card. */
#pragma once

#include "measure/analysis.h"
#include "measure/thresholds.h"

struct shortage {
    uint64_t capacity, free;
    uint64_t needed;  /* from the driver; an assumption unless `is_sized` */
    uint64_t missing; /* never 0; causes are chosen by this */
    uint64_t cure;    /* that, and all that the driver may keep back: to free this much is enough */
    bool is_waking;   /* then all that is asleep is needed, not just the refused piece */
    /* It was the pool's own limit, on a card with room. Capacity and free are then that limit's. */
    bool is_at_limit;
    bool is_sized; /* a context or a launch does not say what it needs */
};

/* NULL unless the request was refused on a card known to be too full, or at a known limit. */
const struct shortage *shortage_of(struct analysis *analysis);

/* What the driver had to grant for the request, or 0 if the call gives no size. */
uint64_t bytes_from_driver(const struct analysis *analysis);
