/* When a program outruns compaction, the recorder makes room by itself: it strikes allocations that
 * have been freed out of the file's newest records, which the header calls loose. */
#pragma once

#include "trace/writer.h"

/* Makes what is written from now on loose, and all before it final. */
void thinning_begin_here(struct trace_writer *writer, struct trace_position *loose);

static inline bool thinning_can_strike_blocks(const struct trace_writer *writer) {
    return writer->definitions[RECORD_POOL] <= 1;
}

/* Thins the records from `loose` on, if it can. The file is sound at every instant. */
void thinning_run(struct trace_writer *writer, struct trace_position loose);
