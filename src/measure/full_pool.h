/* Signs that a process died of a pool whose own refusals are not in the trace. */
#pragma once

#include "scene/scene.h"

struct full_pool {
    const struct process *process; /* NULL if no process of the run shows any */
    int device;
    uint64_t held;                /* by the pool */
    uint64_t limit;               /* the most that it could have held */
    struct trace_site site;       /* of its largest part */
    const struct refusal *shrunk; /* it had just made do with less than it asked for; or NULL */
};

/* Only the end of a run that has no other explanation can show them. */
struct full_pool full_pool_in(const struct scene *scene);
