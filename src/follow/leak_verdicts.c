#include "follow/leak_verdicts.h"

#include "measure/trend.h"
#include "words/phrases.h"

/* Rests for each unit of work. A leak of weeks may raise no floor within minutes, so even a process
 * that looks steady is asked about now and then. */
enum { REST_IF_DISPROVED = 5, REST_WHILE_GROWING = 50, REST_WHILE_STEADY = 1000 };
enum { SHORTEST_REST_US = G_USEC_PER_SEC };

static int64_t rest_of(const struct lane *lane, int64_t age_us) {
    const struct leak_verdict *last = &lane->leak;
    if (last->place) {
        bool has_outlived = last->left_us && (uint64_t)age_us > last->left_us;
        return has_outlived || lane_in_use(lane)->now < last->piled ? REST_IF_DISPROVED
                                                                    : REST_WHILE_GROWING;
    }
    g_autoptr(GArray) gains = line_floors_gains(lane->floors);
    return gains->len ? REST_WHILE_GROWING : REST_WHILE_STEADY;
}

static bool is_due(const struct lane *lane, guint sharers) {
    int64_t age_us = g_get_monotonic_time() - lane->leak.judged_us;
    return !lane->leak.judged_us ||
           age_us >= MAX(lane->leak.cost_us * rest_of(lane, age_us) * sharers, SHORTEST_REST_US);
}

static void judge(const struct process *process, struct lane *lane) {
    STRINGS_SCOPE;
    int64_t start_us = g_get_monotonic_time();
    struct trend *trend = trend_new(process, lane->where, UNKNOWN_TIME);
    g_free(lane->leak.place);
    lane->leak = (struct leak_verdict){
        trend->level >= TREND_GROWING ? g_strdup(phrase_site(process->catalog, trend->site)) : NULL,
        trend->per_second,
        trend->piled,
        trend->left_us,
        start_us,
        g_get_monotonic_time() - start_us};
    trend_free(trend);
}

void leak_verdicts_update(struct follower *follower, guint sharers) {
    FOR_EACH(struct lane, lane, follower->lanes)
        if (follower_is_current(follower) && lane->where >= 0 && lane->held.peak &&
            is_due(lane, sharers))
            judge(follower->process, lane);
}
