/* Moves what a trial downloaded from its layer into the real caches. It only ever adds files. */
#pragma once

#include "fit/sandbox/journal.h"

struct downloads {
    unsigned kept, lost; /* lost are those outside the caches, changed since, or with no room */
    uint64_t kept_bytes;
};

/* `layer` leads to the layer as the trial had it. */
struct downloads downloads_keep(const struct plan *plan, const char *layer,
                                const struct journal *journal);
