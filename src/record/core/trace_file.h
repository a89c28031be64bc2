/* Where this process's trace lives, and its upkeep. The session's lock covers all of it. */
#pragma once

#include "record/core/compaction.h"

struct trace_file {
    bool is_away; /* it is recorded on a local disk, and copied home */
    uint64_t next_copy_us, next_catch_up_us;
    struct trace_writer writer;
    struct compaction compaction;
    struct errand copy;
    size_t folder_length;
    char home[PATH_MAX]; /* its path in the run's folder */
};

/* Returns 0 or an errno value. `home` says where it tried, either way. */
int trace_file_create(struct trace_file *file);

/* Tries to write what has been held back, and returns 0 or an errno value. An urgent backlog may
 * take more of the disk. Safe in a signal handler. */
int trace_file_catch_up(struct trace_file *file, bool is_urgent);

bool trace_file_needs_upkeep(const struct trace_file *file, uint64_t now_us);

/* Catches up, compacts a file that is near its bound, and copies one that is away home, when they
 * are due. */
struct trouble trace_file_keep_up(struct trace_file *file, uint64_t now_us);
