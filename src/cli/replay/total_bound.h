/* OOMTRACE_MAX_TOTAL: a bound on all that oomtrace keeps in the folder of runs. */
#pragma once

#include <stdbool.h>

/* Removes the oldest of oomtrace's files in and beside this run's folder, until the rest are within
 * the bound. It does nothing if none is set. With `complains`, it says what stands in the way.
 * Block signals first. */
void keep_within_total(const char *folder, bool complains);
