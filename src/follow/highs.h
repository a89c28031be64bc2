/* The highest that a quantity has been in each slice of a time that has no end yet. */
#pragma once

#include "memory/timeline.h"

/* Lengths are powers of two, as in a compacted trace's history, so that slices never straddle. */
enum { FINEST_SLICE_US = 1 << 18, RECENT_SLICE_US = 1 << 21 };

struct highs {
    uint64_t start_us, end_us, slice_us;
    bool forgets; /* once it is full; otherwise its slices double */
    uint64_t highest[TIMELINE_POINTS];
};

#define ALL_HIGHS ((struct highs){.slice_us = FINEST_SLICE_US})
#define RECENT_HIGHS ((struct highs){.slice_us = RECENT_SLICE_US, .forgets = true})

/* The value was this high at some time from `from_us` to `to_us`, both included. */
void highs_raise(struct highs *highs, uint64_t value, uint64_t from_us, uint64_t to_us);

/* How many slices have begun. */
size_t highs_length(const struct highs *highs);
uint64_t highs_highest(const struct highs *highs);
