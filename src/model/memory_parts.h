/* Shared by memory.c and memory_calls.c alone. */
#pragma once

#include "model/memory.h"

struct range *ranges_overlapping(GTree *ranges, uint64_t address, uint64_t bytes);

/* As the above in `memory->ranges`, with the marker. The range is NULL if there is none. */
const struct home *memory_home_of(struct memory *memory, uint64_t address);

static inline void timeline_change(struct timeline *timeline, uint64_t by,
                                   const struct trace_record *record) {
    timeline_set(timeline, timeline->now + by, record->time_us, record->offset);
}

void memory_apply_success(struct memory *memory, const struct pending_call *pending,
                          struct trace_origin origin, const struct trace_record *record);

/* A program's own pool may free an arena without reporting each block in it. */
void memory_drop_blocks_in(struct memory *memory, const struct range *range,
                           const struct trace_record *record);
