/* Keeps up with the traces that some paths lead to, as processes join and files go. In a folder of
 * runs it stays with the newest until that is over, and then moves on to any that is newer. */
#pragma once

#include "follow/follower.h"

struct followed_run {
    GPtrArray *followers; /* of struct follower, in the order in which they were found */
    guint updated;        /* how many of them the present round has reached */
    const struct filter *filter;
    bool has_had_round, has_had_traces;

    /* Of traces that are no longer followed. A service that is restarted has a new run at once. */
    GArray *past_incidents;
    uint64_t past_failure_count;

    GArray *sources; /* private */
};

/* The paths are as run_load takes them, and need not exist yet. The filter must outlive it. */
struct followed_run *followed_run_new(const char *const *paths, size_t count,
                                      const struct filter *filter);
void followed_run_free(struct followed_run *run);

/* Begins a round, which updates every follower, or goes on with one. It returns false if it stopped
 * early, because the monotonic clock had passed the deadline. */
bool followed_run_update(struct followed_run *run, int64_t deadline_us);

/* Whether a process seems to have gone a moment ago with no ending. If it only is in another
 * container, a second round will show it going on. */
bool followed_run_needs_second_look(const struct followed_run *run);

/* The first path, as it was given. */
const char *followed_run_path(const struct followed_run *run);
/* Adds what the latest round could not find or read, as texts that last until the next. */
void followed_run_list_problems(const struct followed_run *run, GPtrArray *problems);
/* Whether any process is, even one that the filter hides. */
bool followed_run_is_live(const struct followed_run *run);
