/* The traces of one run. */
#pragma once

#include "model/process.h"

struct run {
    GPtrArray *processes; /* of struct process, in the order they began */
    GPtrArray *failures;  /* of struct refusal, in the order they happened */
    GPtrArray *unread;    /* why each trace that could not be read was left out */
};

/* `path` is a trace, a run's folder, or a folder of runs, of which the newest is taken. */
struct run *run_load(const char *path, GError **error);
void run_free(struct run *run);

/* The last failure of the process that failed first, or NULL. */
const struct refusal *run_main_failure(const struct run *run);

guint run_trace_count(const char *folder);
