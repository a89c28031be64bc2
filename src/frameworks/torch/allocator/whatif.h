/* One trial, with all that can be said about it. */
#pragma once

#include "frameworks/torch/allocator/trial.h"

struct whatif {
    struct allocator_case setup;
    struct allocator_match match;
    struct allocator_trial trial;
    uint64_t smallest_card; /* 0 if none was found */
};

/* NULL settings and a capacity of 0 mean the recorded ones. This reads the trace several times, so
 * it is not for live reports. */
struct whatif whatif_ask(struct allocator_case recorded, const struct allocator_settings *settings,
                         uint64_t capacity);
