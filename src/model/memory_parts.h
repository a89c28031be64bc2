/* Shared by memory.c and memory_calls.c alone. */
#pragma once

#include "model/memory.h"

struct usage *memory_usage(struct memory *memory, int where);
struct range *ranges_overlapping(GTree *ranges, uint64_t address, uint64_t bytes);

static inline void timeline_change(struct timeline *timeline, uint64_t by,
                                   const struct trace_record *record) {
    timeline_set(timeline, timeline->now + by, record->time_us, record->offset);
}

void memory_apply_success(struct memory *memory, const struct pending_call *pending,
                          struct trace_origin origin, const struct trace_record *record);
