#include "measure/ages.h"

#include "measure/repetitions.h"
#include "measure/thresholds.h"

enum { THIRDS = 3, MOMENTS = 32, ENOUGH_FOR_A_RATE = 64 };
/* So many of the gaps between gains may be the program's own: a checkpoint, or a quiet night. */
enum { PAUSES = 2 };
/* A slice of the coarse history raises at most this many points of a timeline from time 0. */
enum { SMEAR = 3 };

/* When a stack's blocks were made. The first only marks the start. */
struct gains {
    guint first, count;
    uint64_t began_us, latest_us;
    uint64_t widest_gap_us, span_us; /* these and the rest leave out pauses */
    uint64_t thirds[THIRDS];
    unsigned moments; /* how many of MOMENTS equal parts of the time have one */
    double per_second;
};

/* What became of the blocks that a stack has freed. */
struct fates {
    uint64_t long_life_us;
    uint64_t let_go;        /* the bytes of those that lived so long */
    uint64_t usual_life_us; /* the longest of the rest */
};

struct past {
    struct address_map fates; /* by stack_key */
    int where;
    uint64_t now_us;
    uint64_t began_us, middle_us, latest_us; /* of the largest suspect's gains */
    size_t frees;                            /* between the last two */
    struct timeline run;                     /* from time 0, with the coarse history */
    struct timeline exact; /* from the earliest gain, of the records that are left */
};

static const struct allocation *block_at(const struct leak *leak, guint index) {
    return leak->blocks->pdata[index];
}

static uint64_t made_between(const struct leak *leak, uint64_t after_us, uint64_t until_us) {
    uint64_t bytes = 0;
    FOR_EACH(const struct allocation, block, leak->blocks)
        bytes += block->time_us > after_us && block->time_us <= until_us ? block->bytes : 0;
    return bytes;
}

static uint64_t piled_between(const struct rise *rise, uint64_t after_us, uint64_t until_us) {
    uint64_t bytes = 0;
    FOR_EACH(const struct leak, leak, rise->leaks)
        bytes += made_between(leak, after_us, MIN(until_us, rise->pace.latest_us));
    return bytes;
}

static uint64_t gap_before(const struct leak *leak, guint index) {
    return block_at(leak, index)->time_us - block_at(leak, index - 1)->time_us;
}

static uint64_t widest_usual_gap(const struct leak *leak, guint first, guint end) {
    uint64_t widest[PAUSES + 1] = {0};
    for (guint i = first + 1; i < end; i++) {
        uint64_t gap_us = gap_before(leak, i);
        for (size_t rank = 0; rank <= PAUSES; rank++) {
            uint64_t narrower_us = MIN(widest[rank], gap_us);
            widest[rank] = MAX(widest[rank], gap_us);
            gap_us = narrower_us;
        }
    }
    return MIN(widest[0], 2 * widest[PAUSES]);
}

/* Where gains are many, the last two thirds tell more of the rate to come. */
static void spread_out(struct gains *gains, const struct leak *leak) {
    guint end = gains->first + gains->count;
    gains->widest_gap_us = widest_usual_gap(leak, gains->first, end);
    for (guint i = gains->first + 1; i < end; i++)
        gains->span_us += MIN(gap_before(leak, i), gains->widest_gap_us);
    uint64_t since_us = 0, moments = 1;
    for (guint i = gains->first + 1; i < end; i++) {
        since_us += MIN(gap_before(leak, i), gains->widest_gap_us);
        double progress = (double)since_us / (double)(gains->span_us + 1);
        gains->thirds[MIN((size_t)(progress * THIRDS), THIRDS - 1)] += block_at(leak, i)->bytes;
        moments |= 1ULL << (unsigned)(progress * MOMENTS);
    }
    gains->moments = (unsigned)__builtin_popcountll(moments);
    size_t from = gains->count >= ENOUGH_FOR_A_RATE;
    double seconds = (double)MAX(gains->span_us, 1) / 1e6 * (double)(THIRDS - from) / THIRDS;
    for (size_t third = from; third < THIRDS; third++)
        gains->per_second += (double)gains->thirds[third] / seconds;
}

static struct gains gains_until(const struct leak *leak, uint64_t until_us) {
    struct gains gains = {0};
    uint64_t total = made_between(leak, 0, until_us), early = 0;
    while (gains.first + 1 < leak->blocks->len &&
           !is_share(early += block_at(leak, gains.first)->bytes, total, EARLY_SHARE))
        gains.first++;
    guint end = leak->blocks->len;
    while (end > gains.first + 1 && block_at(leak, end - 1)->time_us > until_us)
        end--;
    gains.count = end - gains.first;
    gains.began_us = block_at(leak, gains.first)->time_us;
    gains.latest_us = block_at(leak, end - 1)->time_us;
    spread_out(&gains, leak);
    return gains;
}

static bool goes_on(const struct gains *gains, uint64_t now_us) {
    return gains->moments >= FEWEST_GAINS && gains->thirds[THIRDS - 1] &&
           bytes_less(now_us, gains->latest_us) <=
               MAX(2 * gains->widest_gap_us, gains->span_us / STOPPED_DIVISOR);
}

static void see_end(void *context, const struct allocation *block) {
    struct past *past = context;
    if (block->where != past->where)
        return;
    past->frees += past->now_us > past->middle_us && past->now_us <= past->latest_us;
    struct fates *fates = address_map_get(&past->fates, (uintptr_t)stack_key(block->site));
    uint64_t life_us = past->now_us - block->time_us;
    if (fates && life_us >= fates->long_life_us)
        fates->let_go += block->bytes;
    else if (fates)
        fates->usual_life_us = MAX(fates->usual_life_us, life_us);
}

static void see_range_end(void *context, struct range *range) {
    if (!range->pool)
        see_end(context, &range->backing->allocation);
}

static void see_nothing(void *context, const struct allocation *block) {}

static void read_past(struct past *past, const struct analysis *analysis, bool in_pool) {
    const struct memory *until = analysis->state->memory;
    struct memory *memory = memory_new(analysis->process, 0, until->end_us);
    memory->watcher = (struct memory_watcher){see_end, see_nothing, see_range_end, past};
    const struct usage *usage = memory_usage(memory, past->where);
    const struct timeline *in_use = in_pool ? &usage->in_pools : &usage->held;
    past->exact = (struct timeline){.start_us = past->began_us, .end_us = until->end_us};
    struct records records = records_of(analysis->process);
    struct trace_record record;
    while (records_next(&records, &record) && record.offset <= until->last_offset) {
        past->now_us = record.time_us;
        memory_apply(memory, &record);
        timeline_set(&past->exact, in_use->now, record.time_us, record.offset);
    }
    memory_complete_timelines(memory, until->end_us);
    past->run = *in_use;
    memory_free(memory);
}

static uint64_t point_end_us(const struct timeline *timeline, size_t point) {
    __uint128_t span = timeline->end_us - timeline->start_us;
    return timeline->start_us + (uint64_t)(span * (point + 1) / TIMELINE_POINTS);
}

/* How many of its points are over by then. */
static size_t points_before(const struct timeline *timeline, uint64_t time_us) {
    size_t count = 0;
    while (count < TIMELINE_POINTS && point_end_us(timeline, count) <= time_us)
        count++;
    return count;
}

static uint64_t least_of(const struct timeline *timeline, size_t first, size_t last) {
    uint64_t least = UINT64_MAX;
    for (size_t point = first; point <= last; point++)
        least = MIN(least, timeline->highest[point]);
    return least;
}

/* A full window holds blocks of all ages too. If compaction has dropped their frees, only the
 * history shows that the total has stopped rising. Its last point has a failing step in it. */
static bool has_total_risen(const struct rise *rise, const struct timeline *run) {
    const struct pace *pace = &rise->pace;
    uint64_t late_us = pace->latest_us - (pace->latest_us - pace->began_us) / THIRDS;
    size_t last = TIMELINE_POINTS - 1;
    last -= points_before(run, pace->began_us) + SMEAR < last;
    size_t later = MIN(points_before(run, pace->latest_us), last);
    size_t earlier = MIN(points_before(run, late_us), bytes_less(later, SMEAR));
    uint64_t risen = bytes_less(least_of(run, later, last),
                                least_of(run, bytes_less(earlier, SMEAR - 1), earlier));
    return is_share(risen,
                    piled_between(rise, point_end_us(run, earlier), point_end_us(run, later)),
                    BORNE_OUT_SHARE);
}

/* Likewise for a pile that the program empties at the end of each round. One early peak, such as a
 * warm-up's, is not that. */
static bool is_new_height(const struct rise *rise, const struct timeline *run) {
    uint64_t highest = 0;
    size_t before = points_before(run, rise->pace.began_us), as_high = 0;
    for (size_t point = before; point < TIMELINE_POINTS; point++)
        highest = MAX(highest, run->highest[point]);
    for (size_t point = 0; point < before; point++)
        as_high += !is_share(bytes_less(highest, run->highest[point]), rise->piled, RECORD_SHARE);
    return as_high <= SMEAR;
}

/* Gains since the last compaction have no frees missing beside them. */
static bool does_history_agree(const struct analysis *analysis, const struct rise *rise,
                               const struct timeline *run) {
    uint64_t dropped_us = analysis->process->dropped_until_us;
    const struct leak *top = top_leak(rise);
    guint seen = 0;
    FOR_EACH(const struct allocation, block, top->blocks)
        seen += block->time_us >= dropped_us && block->time_us <= rise->pace.latest_us;
    return !dropped_us ||
           (is_new_height(rise, run) && (seen >= FEWEST_RISES || has_total_risen(rise, run)));
}

/* The highest peak in the later half of the rise, as it would be on top of today's pile. A point
 * of the coarse history may have later gains in it already. */
static uint64_t step_above(const struct rise *rise, const struct past *past) {
    const struct timeline *exact = &past->exact;
    uint64_t peak = 0;
    for (size_t point = TIMELINE_POINTS / 2; point < TIMELINE_POINTS; point++)
        peak = MAX(peak, exact->highest[point] +
                             piled_between(rise, point_end_us(exact, point), UINT64_MAX));
    size_t half_way = points_before(&past->run, point_end_us(exact, TIMELINE_POINTS / 2));
    for (size_t point = half_way + SMEAR; point < TIMELINE_POINTS; point++)
        peak = MAX(peak, past->run.highest[point]);
    return bytes_less(peak, exact->now);
}

/* Blocks that are no older than the stack's temporaries may be temporaries. */
static struct gains lasting_gains(const struct leak *leak, const struct past *past) {
    const struct fates *fates = address_map_get(&past->fates, (uintptr_t)stack_key(leak->site));
    uint64_t until_us = bytes_less(past->now_us, fates->usual_life_us);
    struct gains gains = gains_until(leak, until_us);
    if (!goes_on(&gains, until_us) ||
        is_share(fates->let_go, gains.thirds[THIRDS - 1], LET_GO_SHARE))
        return (struct gains){0};
    gains.widest_gap_us += fates->usual_life_us;
    return gains;
}

static struct pace pace_of(const struct rise *rise, const struct past *past) {
    struct gains top = lasting_gains(top_leak(rise), past);
    struct pace pace = {top.began_us, top.latest_us, top.widest_gap_us, .span_us = top.span_us};
    uint64_t thirds[THIRDS] = {0};
    FOR_EACH(const struct leak, leak, rise->leaks) {
        struct gains gains = lasting_gains(leak, past);
        pace.per_second += gains.per_second;
        for (size_t i = 0; i < THIRDS; i++)
            thirds[i] += gains.thirds[i];
    }
    pace.last_third = thirds[2];
    pace.fading = (double)(thirds[1] + thirds[2]) / (double)MAX(thirds[0] + thirds[1], 1);
    return pace;
}

/* Those whose ages alone suggest a rise. Returns whether they are worth reading the trace for. */
static bool keep_suspects(const struct analysis *analysis, GArray *leaks, struct past *past) {
    uint64_t now_us = analysis->state->memory->end_us;
    FOR_EACH(struct leak, leak, leaks) {
        struct gains gains = gains_until(leak, now_us);
        if (!goes_on(&gains, now_us))
            continue;
        leak->gained = leak->piled = leak_live(leak);
        struct fates fates = {.long_life_us =
                                  (gains.latest_us - gains.began_us) / LONG_LIFE_DIVISOR};
        address_map_set(&past->fates, (uintptr_t)stack_key(leak->site),
                        g_memdup2(&fates, sizeof fates));
    }
    struct rise suspects = rise_from(analysis, leaks);
    if (!suspects.leaks ||
        !is_share_of_card(analysis, suspects.piled + suspects.rounding, LEAST_TREND_SHARE))
        return false;
    struct gains top = gains_until(top_leak(&suspects), now_us);
    past->began_us = top.began_us;
    past->middle_us = block_at(top_leak(&suspects), top.first + top.count / 2)->time_us;
    past->latest_us = top.latest_us;
    return true;
}

static struct rise rise_among(struct analysis *analysis, bool in_pool) {
    GArray *leaks = leak_candidates(analysis, in_pool);
    struct past past = {.fates = address_map_new(), .where = analysis->device->where};
    struct rise rise = {0};
    if (keep_suspects(analysis, leaks, &past)) {
        read_past(&past, analysis, in_pool);
        FOR_EACH(struct leak, leak, leaks) {
            struct gains gains = lasting_gains(leak, &past);
            leak->gained = leak->piled = gains.count ? made_between(leak, 0, gains.latest_us) : 0;
        }
        rise = rise_from(analysis, leaks);
    }
    if (rise.leaks) {
        rise.pace = pace_of(&rise, &past);
        rise.pace.has_work_between =
            past.frees >= FEWEST_RISES || analysis->process->dropped_until_us > past.middle_us;
        rise.pace.step = step_above(&rise, &past);
    }
    address_map_clear_with_values(&past.fates);
    return rise.leaks && does_history_agree(analysis, &rise, &past.run) ? rise : (struct rise){0};
}

struct rise rise_of_ages(struct analysis *analysis) {
    struct rise in_pool = rise_among(analysis, true), direct = rise_among(analysis, false);
    return direct.piled + direct.rounding > in_pool.piled ? direct : in_pool;
}

uint64_t gain_each_repetition(struct analysis *analysis, const struct rise *rise) {
    const struct repetitions *repetitions = repetitions_of(analysis);
    if (repetitions->stretches->len <= FEWEST_RISES)
        return 0;
    const struct stretch *first = stretch_at(repetitions, (repetitions->stretches->len - 1) / 2),
                         *last = stretch_at(repetitions, repetitions->stretches->len - 1);
    uint64_t turns = last->repetition - first->repetition, bytes = 0, blocks = 0;
    FOR_EACH(const struct leak, leak, rise->leaks)
        FOR_EACH(const struct allocation, block, leak->blocks)
            if (block->offset >= first->offset && block->offset < last->offset) {
                bytes += block->bytes;
                blocks++;
            }
    /* Of a rare leak they show too little. */
    if (blocks < FEWEST_GAINS)
        bytes = (uint64_t)(rise->pace.per_second * (double)(last->time_us - first->time_us) / 1e6);
    return bytes / turns;
}
