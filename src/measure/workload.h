/* What the program was doing on the device, for the causes that lie in its tensors. */
#pragma once

#include "measure/analysis.h"
#include "measure/dimensions.h"
#include "tensors/activity.h"

struct workload {
    struct dimensions dimensions;
    enum activity activity;    /* of the request */
    const struct shape *shape; /* likewise */
    uint64_t in_use;
    uint64_t saved;     /* kept by autograd for the backward pass */
    bool has_run_model; /* any forward pass has allocated */
    bool has_run_backward;
};

/* For a subject with a device. */
const struct workload *workload_of(struct analysis *analysis);

enum activity activity_in(const struct analysis *analysis, struct trace_site site);
/* Whether the process has made a later block than this one while doing that. */
bool has_done_since(const struct analysis *analysis, enum activity activity,
                    const struct allocation *block);
