#include "follow/highs.h"

#include <sys/param.h>

static uint64_t slice_at(const struct highs *highs, uint64_t time_us) {
    return (time_us - highs->start_us) / highs->slice_us;
}

static uint64_t highest_in(const struct highs *highs, uint64_t slice) {
    return slice < TIMELINE_POINTS ? highs->highest[slice] : 0;
}

static void forget(struct highs *highs, uint64_t slices) {
    for (size_t i = 0; i < TIMELINE_POINTS; i++)
        highs->highest[i] = highest_in(highs, i + slices);
    highs->start_us += slices * highs->slice_us;
}

static void double_slices(struct highs *highs) {
    for (size_t i = 0; i < TIMELINE_POINTS; i++)
        highs->highest[i] = MAX(highest_in(highs, 2 * i), highest_in(highs, 2 * i + 1));
    highs->slice_us *= 2;
}

void highs_raise(struct highs *highs, uint64_t value, uint64_t from_us, uint64_t to_us) {
    if (to_us < highs->start_us)
        return;
    highs->end_us = MAX(highs->end_us, to_us);
    while (slice_at(highs, to_us) >= TIMELINE_POINTS)
        if (highs->forgets)
            forget(highs, slice_at(highs, to_us) - (TIMELINE_POINTS - 1));
        else
            double_slices(highs);
    size_t last = slice_at(highs, to_us);
    for (size_t i = slice_at(highs, MAX(from_us, highs->start_us)); i <= last; i++)
        highs->highest[i] = MAX(highs->highest[i], value);
}

size_t highs_length(const struct highs *highs) { return slice_at(highs, highs->end_us) + 1; }

uint64_t highs_highest(const struct highs *highs) {
    uint64_t highest = 0;
    for (size_t i = 0; i < TIMELINE_POINTS; i++)
        highest = MAX(highest, highs->highest[i]);
    return highest;
}
