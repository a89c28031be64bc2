/* A process that has not failed is filling a card. growth.c is the same cause at a failure. */
#include "advice/piling_up.h"
#include "base/sort.h"
#include "causes/cause.h"
#include "measure/ages.h"
#include "measure/thresholds.h"

/* Each costs passes over a trace, and ranks that leak tend to do so alike. */
enum { MOST_JUDGED = 3, MOST_READ_ON = 8 };
/* Of a timeline: a program's start, and the part in which it has to have been high. */
enum { STARTING_POINTS = 2, LATE_POINTS = TIMELINE_POINTS / 4 };

struct figures {
    uint64_t kept, each_repetition, room;
    double bytes_per_second;
    uint64_t seconds_left; /* or UNKNOWN_BYTES */
    const struct trend *trend;
};

struct suspect {
    const struct process *process;
    int device;
    uint64_t risen;
};

static uint64_t risen_in(const struct timeline *timeline) {
    uint64_t lowest = UINT64_MAX, risen = 0;
    for (size_t point = STARTING_POINTS; point < TIMELINE_POINTS; point++) {
        lowest = MIN(lowest, timeline->highest[point]);
        if (point >= TIMELINE_POINTS - LATE_POINTS)
            risen = MAX(risen, timeline->highest[point] - lowest);
    }
    return risen;
}

/* At the peak, a cache has only just filled. What came after it decides. */
static uint64_t time_to_judge(const struct scene *scene, const struct process *process) {
    return scene->kind == AT_TIME
               ? bytes_less(scene->run->start_us + scene->time_us, process_wall_us(process, 0))
               : UNKNOWN_TIME;
}

static void add_suspects(GArray *suspects, const struct run *run, const struct memory *memory) {
    const struct process *process = memory->process;
    for (int device = 0; device < TRACE_MAX_DEVICES; device++) {
        const struct usage *usage = memory_usage_if_any(memory, device);
        if (!usage || !run_shows(run, process, device))
            continue;
        uint64_t risen = MAX(risen_in(&usage->in_pools), risen_in(&usage->held));
        if (risen &&
            is_share(risen, catalog_card(process->catalog, device)->capacity, LEAST_TREND_SHARE))
            g_array_append_vals(suspects, &(struct suspect){process, device, risen}, 1);
    }
}

/* An early peak may be a warm-up's, or another rank's, and then shows nothing of a leak. */
static bool ends_too_soon(const struct scene *scene, const struct memory *memory) {
    const struct process *process = memory->process;
    return scene->kind == AT_PEAK &&
           memory->end_us < process->last_us - (process->last_us - process->first_us) / 2;
}

static GArray *suspects_in(const struct scene *scene) {
    GArray *suspects = g_array_new(false, false, sizeof(struct suspect));
    unsigned read_on = 0;
    FOR_EACH(const struct process_state, state, scene->states) {
        struct memory *to_end =
            ends_too_soon(scene, state->memory) && read_on++ < MOST_READ_ON
                ? memory_replay(state->process, SIZE_MAX, state->process->last_us)
                : NULL;
        add_suspects(suspects, scene->shown, to_end ?: state->memory);
        g_clear_pointer(&to_end, memory_free);
    }
    SORT_BY(struct suspect, risen, descending, suspects);
    return suspects;
}

static bool is_before_any_end(const struct scene *scene) {
    if (scene->kind == AT_TIME)
        return true;
    FOR_EACH(const struct refusal, failure, scene->run->failures)
        if (!failure->survived)
            return false;
    return scene->kind == AT_END || scene->kind == AT_PEAK;
}

/* A dry run's loops are cut short, and its times mean nothing. */
static enum weight detect(struct analysis *analysis, struct figures *figures) {
    const struct scene *scene = analysis->scene;
    if (!is_before_any_end(scene) || run_is_simulated(scene->run))
        return ABSENT;
    g_autoptr(GArray) suspects = suspects_in(scene);
    const struct trend *soonest = NULL;
    for (guint i = 0; i < MIN(suspects->len, MOST_JUDGED); i++) {
        const struct suspect *suspect = &g_array_index(suspects, struct suspect, i);
        const struct trend *trend = analysis_own(
            analysis,
            trend_new(suspect->process, suspect->device, time_to_judge(scene, suspect->process)),
            (GDestroyNotify)trend_free);
        if (trend->level >= TREND_GROWING && (!soonest || trend->left_us < soonest->left_us))
            soonest = trend;
    }
    if (!soonest)
        return ABSENT;
    *figures = (struct figures){
        .kept = soonest->piled + soonest->rise.rounding,
        .each_repetition = gain_each_repetition(soonest->analysis, &soonest->rise),
        .room = soonest->room,
        .bytes_per_second = soonest->per_second,
        .seconds_left = soonest->left_us == UNKNOWN_TIME
                            ? UNKNOWN_BYTES
                            : (soonest->left_us + G_USEC_PER_SEC / 2) / G_USEC_PER_SEC,
        .trend = soonest};
    return ROOT;
}

static void explain(struct analysis *analysis, const struct figures *figures,
                    struct finding *finding) {
    describe_trend(figures->trend, finding);
    if (analysis->scene->states->len > 1)
        add_evidence(finding, "That is in %s.", phrase_process(finding->forecast_for));
}

DEFINE_CAUSE(growth_ahead, FIGURE(kept), FIGURE(each_repetition), FIGURE(room),
             FIGURE(bytes_per_second), FIGURE(seconds_left));
