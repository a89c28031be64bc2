/* One followed process on one device, or in pinned memory. It outlasts a compaction. */
#pragma once

#include "follow/highs.h"
#include "follow/line_floors.h"
#include "scene/inventory.h"

/* How one quantity has gone. Every record counts, so its highs are true ones. */
struct levels {
    uint64_t now, peak, peak_us;
    struct highs whole, recent;
};

/* What measure/trend.h last said. */
struct leak_verdict {
    char *place; /* NULL unless there is a leak, which the next three describe */
    double per_second;
    uint64_t piled;
    uint64_t left_us;           /* from `judged_us`; or UNKNOWN_TIME */
    int64_t judged_us, cost_us; /* by the monotonic clock; 0 if it has not been asked */
};

struct lane {
    int where;
    struct memory *memory; /* its follower's */
    struct levels held, in_pools;
    struct line_floors *floors;
    struct leak_verdict leak;

    /* Use lane_inventory() and lane_sources(), which fill these. */
    struct inventory *inventory;
    bool has_sources;
};

struct lane *lane_new(struct memory *memory, int where);
void lane_free(struct lane *lane);

/* Takes in what has been applied to the memory since `from_us`. All of that came before the next
 * multiple of FINEST_SLICE_US, and nothing more until `to_us`. */
void lane_advance(struct lane *lane, uint64_t from_us, uint64_t to_us);
/* What a compaction has kept of the time before. */
void lane_add_history(struct lane *lane, const struct trace_record *record);
/* Before the memory changes. */
void lane_forget_inventory(struct lane *lane);
/* For a new replay, from the start. */
void lane_restart(struct lane *lane, struct memory *memory);

const struct card *lane_card(const struct lane *lane);
/* As usage_in_use() chooses. */
const struct levels *lane_in_use(const struct lane *lane);
/* Of the present moment, with no census. Only the second gives it lines and libraries. */
struct inventory *lane_inventory(struct lane *lane);
struct inventory *lane_sources(struct lane *lane);
