/* Makes a failure of an error from the plug-in, if it is for want of memory, and reports it. */
#pragma once

#include "record/feeds/xla/arrays.h"

struct argument {
    struct array array;
    bool is_donated;
};

/* What the program had asked for. Any member but the first may be zero. */
struct work {
    const char *kind; /* "step", "transfer", "compilation" or "other" */
    pjrt_device *device;
    const struct array_shape *shape; /* of a transfer */
    const struct executable *executable;
    const struct argument *arguments;
    size_t argument_count;
    bool is_past; /* it was dispatched earlier, and its donated arguments have left the trace */
};

void failure_see(pjrt_error *error, const struct work *work);

bool is_pools_refusal(pjrt_error *error);
/* Whether failure_see has had one of this size. */
bool failure_is_known(pjrt_error *error);
