#pragma once

#include <stddef.h>

/* How many threads it takes at most. */
size_t parallel_width(void);

/* Calls `work` for each index, on as many threads as there are cores and can be started. The work
 * interns in the caller's scope. It must not resolve stacks: the catalog does that on first use,
 * with no lock. */
void parallel_for(size_t count, void (*work)(size_t index, void *context), void *context);
