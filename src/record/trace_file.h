/* Where this process's trace lives, and its upkeep. The session's lock covers all of it. */
#pragma once

#include "trace/writer.h"

struct trace_file {
    bool is_away; /* it is recorded on a local disk, and copied home */
    uint32_t compactions;
    uint64_t next_copy_us;
    struct trace_writer writer;
    char home[PATH_MAX]; /* its path in the run's folder */
};

/* Returns 0 or an errno value. `home` says where it tried, either way. */
int trace_file_create(struct trace_file *file);

bool trace_file_needs_upkeep(const struct trace_file *file, uint64_t now_us);

/* Compacts a file that is near its bound, and copies one that is away home, when they are due.
 * Returns why recording cannot go on, or NULL. */
const char *trace_file_keep_up(struct trace_file *file);
