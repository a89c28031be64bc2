/* The traces of one run. */
#pragma once

#include "load/filter.h"
#include "load/left_out.h"
#include "load/process_load.h"

struct run {
    GPtrArray *processes; /* of struct process, in the order they began */
    GPtrArray *failures;  /* of struct refusal, in the order they happened */
    GArray *left_out;     /* of struct left_out */
    GPtrArray *unread;    /* the same in words */
    GHashTable *folders;  /* the paths of the traces in each, as they were at loading */
    int64_t read_at_us;   /* since 1970 */
    uint64_t start_us;    /* likewise: when the first process of the whole run began */

    /* Both are NULL unless this is a part of a run. */
    struct run *whole;
    const struct filter *filter;
};

/* The path is a trace, a run's folder, or a folder of runs, of which the newest is taken. */
struct run *run_load(const char *path, GError **error);
/* The same for several paths, with a call before each trace of one is read. If there is no room for
 * all, those that pass `filter` are kept first. Either may be NULL. */
struct run *run_load_watched(const char *const *paths, size_t count, const struct filter *filter,
                             void (*watch)(guint index, guint count), GError **error);
/* The paths of the traces that run_load would read. */
GPtrArray *run_find_traces(const char *path, GError **error);
/* Takes the copy, and gives it or the original. */
struct process *process_freshest(struct process *copy);
/* `own`, which is shared and not read again, with these other traces. It takes over `left_out`. */
struct run *run_load_around(struct process *own, const GPtrArray *others, GArray *left_out);
/* Forgets this host's processes that were over by then. The run may then have none. */
void run_keep_since(struct run *run, uint64_t realtime_ns);
void run_free(struct run *run);

/* The processes and failures that pass the filter, which may be none. The result owns `whole`, and
 * the filter must outlive it. */
struct run *run_narrowed(struct run *whole, const struct filter *filter);
/* Whether reports show this process's memory there. */
bool run_shows(const struct run *run, const struct process *process, int where);

/* The paths in the folder of its trace, whether or not they were asked for. */
const GPtrArray *run_traces_beside(const struct run *run, const struct process *process);

/* Whether any of it is a dry run of oomtrace-fit's. */
bool run_is_simulated(const struct run *run);

/* With the traces that were left out. */
struct head_count run_head_count(const struct run *run);

/* The time of the whole run's last record, since 1970. */
uint64_t run_end_us(const struct run *run);

/* The first failure that a process did not get past; failing that, the last one of the process that
 * failed first; or NULL. Processes that were over before the last one to fail began are earlier
 * attempts, and do not count. */
const struct refusal *run_main_failure(const struct run *run);
