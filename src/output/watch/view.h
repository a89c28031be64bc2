/* What every form of `watch` shows of a followed run. It lasts until the run's next update, and its
 * texts are phrases. */
#pragma once

#include "follow/followed_run.h"
#include "output/report.h"

enum run_state { RUN_AWAITED, RUN_LIVE, RUN_OVER };

struct view {
    const struct followed_run *run;
    enum run_state state;
    const char *name;          /* of the run; NULL while it is awaited */
    uint64_t start_us, now_us; /* since 1970. The clock stops when the run is over. */
    bool is_simulated;
    GPtrArray *followers; /* each process that passes the filter once, by rank and then by start */
    guint live_count;
    GArray *incidents; /* with those of earlier runs, as is the count */
    uint64_t failure_count;
    GPtrArray *notes;
};

struct view *view_new(const struct followed_run *run);
void view_free(struct view *view);

/* Whether the filter lets it pass, and it is worth a place. */
bool view_shows(const struct view *view, const struct lane *lane);
/* A process's time as microseconds since the run began. */
uint64_t view_time_us(const struct view *view, const struct process *process, uint64_t time_us);

/* A rank as a number, or UNKNOWN_BYTES. */
uint64_t rank_number(const char *rank);
/* NULL unless the process is current and leaks there. */
const struct leak_verdict *leak_in(const struct follower *follower, const struct lane *lane);
/* From now; or UINT64_MAX if that is not known. */
uint64_t leak_left_us(const struct leak_verdict *leak);
