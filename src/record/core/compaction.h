/* Keeps a trace within its bound while the program runs on. The analyser compacts the records so
 * far in the background; the recorder then moves the later ones across, a slice at a time. */
#pragma once

#include "record/core/trouble.h"
#include "record/process/bare_thread.h"
#include "record/process/errand.h"
#include "trace/successor.h"

enum compaction_stage { NOT_COMPACTING, COMPACTION_DUE, COMPACTION_RUNNING, COMPACTION_MOVING };

struct compaction {
    enum compaction_stage stage;
    uint64_t next_length, next_us; /* of the next attempt, or of the next look at this one */
    uint64_t compacted_length;
    uint32_t renumberings;
    struct trace_position loose; /* its offset is 0 while nothing is */
    struct errand errand;
    struct bare_thread sweeper;
    struct successor successor;
    char successor_path[PATH_MAX + sizeof COMPACTED_SUFFIX];
};

/* For a new trace, as after a fork. */
void compaction_reset(struct compaction *compaction);

bool compaction_needs_upkeep(const struct compaction *compaction, const struct trace_writer *writer,
                             uint64_t now_us);
struct trouble compaction_keep_up(struct compaction *compaction, struct trace_writer *writer);

/* Once recording has stopped. */
void compaction_abandon(struct compaction *compaction);
