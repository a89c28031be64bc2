/* What the user is told about a trial's sandbox. */
#pragma once

#include "fit/sandbox/downloads.h"

struct aftermath {
    bool has_failed, layer_was_full;
    const struct paths *read_only;
    struct journal journal;
    struct downloads downloads;
};

GPtrArray *remarks_on(const struct plan *plan, const struct aftermath *aftermath);
