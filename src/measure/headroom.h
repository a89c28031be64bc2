/* How near a run that did not fail came to failing. */
#pragma once

#include "scene/scene.h"

/* One process on one device. */
struct headroom {
    const struct process *process;
    int ordinal;
    uint64_t capacity;      /* 0 if unknown */
    uint64_t cap;           /* what the framework's memory fraction allows; 0 if none is known */
    uint64_t peak, peak_us; /* tensors where there is a pool, else all that it held */
    bool has_pool;
    const struct framework *framework, *wording; /* as in its inventory */
    uint64_t at_peak;                            /* `bytes`, as it was at the peak */
    uint64_t time_us;       /* of the tightest moment, which the rest describes */
    uint64_t bytes;         /* what it could have had besides; or UNKNOWN_BYTES */
    uint64_t stranded;      /* idle too, but only in holes */
    uint64_t overcommitted; /* or UNKNOWN_BYTES */
    unsigned sharers;       /* the run's other processes on the card, taken at their own peaks */
};

/* An array of struct headroom, least first. NULL unless this is the end of a run that was
 * recorded whole, and saw no failure, error or kill for memory, nor died beside a full pool. */
GArray *headroom_of(const struct scene *scene);
