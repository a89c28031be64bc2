/* Keeps up with one trace, and reads each record once unless the trace is compacted. */
#pragma once

#include "follow/incidents.h"
#include "follow/lane.h"

struct follower {
    char *path;
    const struct filter *filter;
    GError *problem;         /* why there is no process; NULL before the first try */
    struct process *process; /* only an outline while it does not pass the filter */
    struct memory *memory;   /* NULL unless there is a process that passes */
    GPtrArray *lanes;        /* of struct lane: the devices in order, and then pinned memory */
    GArray *incidents;
    uint64_t failure_count;
    bool is_live;        /* it runs, or is out of sight and has been heard of lately */
    bool may_lack_peaks; /* the recorder gave up records before they were read */

    /* The rest is private. */
    struct records unread;
    struct lane *last_lane;
    uint64_t reached_us;      /* the lanes have been advanced to this time of the process's */
    int64_t heard_us, due_us; /* by the monotonic clock */
    bool was_reloaded;        /* by the last update */
    bool is_out_of_sight;     /* on another host, or in another container */
};

/* It reads nothing yet. The filter must outlive it. */
struct follower *follower_new(const char *path, const struct filter *filter);
void follower_free(struct follower *follower);
void follower_update(struct follower *follower);

/* Its figures are those of the present: it is live, and still being recorded. */
static inline bool follower_is_current(const struct follower *follower) {
    return follower->is_live && !process_is_partial(follower->process);
}
