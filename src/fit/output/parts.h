/* What a need consists of, as both forms of the answer name it. */
#pragma once

#include "fit/need.h"

struct part {
    const char *key, *words;
    uint64_t bytes;
};

/* An array of struct part, largest first, without the empty ones. */
GArray *parts_of(const struct need *need);
