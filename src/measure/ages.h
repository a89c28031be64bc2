/* Growth that the ages of the live allocations show. Compaction keeps those, so this sees the whole
 * run. It needs no names, no symbols and no rhythm in the program. */
#pragma once

#include "measure/leak.h"

/* The stacks that have gained early, midway and late, and have given back nothing old. The rise has
 * a pace. It reads the trace only if the ages suggest one. */
struct rise rise_of_ages(struct analysis *analysis);

/* What such a rise gains in one of the latest repetitions, on average; 0 if there are none. */
uint64_t gain_each_repetition(struct analysis *analysis, const struct rise *rise);
