/* The idle memory that a refused request could really have used, from the recorded layout. */
#pragma once

#include "model/memory.h"

struct extent {
    uint64_t address, bytes;
};

struct holes {
    uint64_t largest;
    uint64_t tail; /* at the end of an expandable segment, where it can grow */
};

/* `blocks` holds a struct extent for each live block, and is left sorted. The cache has just been
 * flushed, and `bytes` refused on `stream`. */
struct holes holes_for(const struct memory *memory, GArray *blocks, uint64_t stream,
                       uint64_t bytes);
