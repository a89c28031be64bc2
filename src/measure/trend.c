#include "measure/trend.h"

#include "measure/ages.h"
#include "measure/filling.h"
#include "measure/lengthening.h"
#include "measure/repetitions.h"
#include "measure/thresholds.h"

struct judgement {
    struct trend trend; /* first, since callers are given it */
    struct process_state state;
    struct inventory *device;
};

static struct reading at_last_request(const struct process *process, int device,
                                      struct trace_site *site) {
    struct reading reading = {.process = process};
    struct records records = records_of(process);
    records_skip(&records, TRAFFIC_FREES);
    struct trace_record record;
    struct request request;
    while (records_next(&records, &record)) {
        if (!request_in(&record, record.type == RECORD_BLOCK, &request))
            continue;
        int asked = catalog_origin(process->catalog, record.origin).device;
        if (asked != device && asked != TRACE_NO_DEVICE)
            continue;
        reading = (struct reading){process, record.offset, .end_us = record.time_us};
        *site = request.site;
    }
    return reading;
}

/* Only allocations leave records, so the trace does not show for how long there has been none. */
static uint64_t present_us(const struct process *process) {
    uint64_t now_us = process->running
                          ? bytes_less((uint64_t)g_get_real_time(), process_wall_us(process, 0))
                          : process->header.ended_us;
    return MAX(now_us, process->last_us);
}

static bool is_leaks(const struct rise *rise, const struct allocation *block) {
    FOR_EACH(const struct leak, leak, rise->leaks)
        if (stack_key(leak->site) == stack_key(block->site))
            return true;
    return false;
}

/* A hole that is too small for the leak's blocks is no room, and one beside them is their doing. */
struct holes {
    uint64_t usable, wasted;
};

static struct holes holes_for(const struct rise *rise, const struct layout *layout) {
    struct holes holes = {.usable = layout->unplaced_idle};
    uint64_t wanted = rise->swells ? 0 : leak_live(top_leak(rise)) / top_leak(rise)->blocks->len;
    FOR_EACH(const struct segment, segment, layout->stranding)
        if (segment->largest_hole >= wanted)
            holes.usable += segment->stranded;
        else if (is_leaks(rise, segment->largest_block))
            holes.wasted += segment->stranded;
    return holes;
}

static bool has_grown_since(const struct layout *layout, uint64_t time_us) {
    GHashTableIter backings;
    g_hash_table_iter_init(&backings, layout->backings);
    for (void *backing = NULL; g_hash_table_iter_next(&backings, &backing, NULL);)
        if (((const struct backing *)backing)->allocation.time_us > time_us)
            return true;
    return false;
}

/* The most that the pool will take, or 0 if only the card limits it. */
static uint64_t limit_of_pool(const struct trend *trend, const struct pool_total *total) {
    const struct analysis *analysis = trend->analysis;
    const struct framework *framework = total->pool->framework;
    if (framework->cap)
        return framework->cap(analysis->process, analysis->device->where);
    bool is_fixed = is_share_of_card(analysis, total->layout->reserved, FIXED_POOL_SHARE) &&
                    !has_grown_since(total->layout, trend->rise.pace.began_us);
    return is_fixed ? total->layout->reserved : 0;
}

/* Returns what the pile takes of the room, with all that it makes useless. */
static uint64_t measure_room(struct trend *trend) {
    const struct inventory *device = trend->analysis->device;
    const struct rise *rise = &trend->rise;
    const struct pool_total *total = inventory_pool(device, leak_oldest(top_leak(rise))->pool);
    struct holes holes = total ? holes_for(rise, total->layout) : (struct holes){0};
    uint64_t idle =
        usage_driver_pools_idle(device->usage) + (total ? total->layout->wholly_idle : 0);
    uint64_t to_take = device->ledger.free, limit = total ? limit_of_pool(trend, total) : 0;
    trend->is_pools_limit = limit && bytes_less(limit, total->layout->reserved) <= to_take;
    if (trend->is_pools_limit)
        to_take = bytes_less(limit, total->layout->reserved);
    trend->limit = trend->is_pools_limit ? limit : device->card->capacity;
    trend->room = bytes_less(to_take + idle + holes.usable, rise->pace.step);
    /* A tensor that replaces another needs room beside it. */
    return rise->swells ? 2 * rise->piled : rise->piled + rise->rounding + holes.wasted;
}

/* A cache that is hit more and more often gains less and less, and may stop short of the limit. */
static bool will_level_off(const struct trend *trend) {
    const struct pace *pace = &trend->rise.pace;
    return pace->fading < STEADY_FADING &&
           (double)pace->last_third * pace->fading / (1 - pace->fading) < (double)trend->room;
}

static double ripeness_of(const struct trend *trend, uint64_t taken) {
    double start = (double)(taken + trend->room); /* the room before the rise */
    double nearly_full = MAX(start - (1 - NEARLY_FULL_SHARE) * (double)trend->limit,
                             start * NEARLY_FULL_FACTOR / (NEARLY_FULL_FACTOR + 1));
    double pressing = MIN(start * PRESSING_FACTOR / (PRESSING_FACTOR + 1), nearly_full);
    return (double)taken / MAX(pressing, LEAST_TREND_SHARE * (double)trend->limit);
}

static bool has_stopped(const struct pace *pace, uint64_t now_us, uint64_t pause_us) {
    return bytes_less(now_us, pace->latest_us) > MAX(2 * pace->widest_gap_us, pause_us);
}

/* A program that is idle may go on leaking with its next work, unless it has shown none. */
static enum trend_level level_of(const struct trend *trend, uint64_t taken, uint64_t now_us) {
    const struct pace *pace = &trend->rise.pace;
    uint64_t span_us = pace->span_us;
    uint64_t busy_until_us = trend->analysis->state->memory->end_us;
    if (has_stopped(pace, busy_until_us, span_us / PAUSED_DIVISOR) || will_level_off(trend) ||
        (!pace->has_work_between &&
         (span_us < SHORTEST_IDLE_RISE_US || has_stopped(pace, now_us, span_us / STOPPED_DIVISOR))))
        return TREND_SLIGHT;
    unsigned factor = trace_ended_well(&trend->analysis->process->header) ? ENDED_WELL_FACTOR : 1;
    if (span_us < factor * SHORTEST_RISE_US)
        return TREND_SLIGHT;
    if (trend->ripeness >= 1 && trend->left_us != UNKNOWN_TIME &&
        !has_stopped(pace, busy_until_us, 0))
        return TREND_PRESSING;
    return trend->ripeness >= 1 || is_share(taken, trend->limit, factor * GROWTH_SHARE)
               ? TREND_GROWING
               : TREND_SLIGHT;
}

/* A program that ends by joining its results meant to collect them. */
static bool was_joined(const struct analysis *analysis, const struct rise *rise,
                       struct trace_site last) {
    return !rise->swells && last.native_stack &&
           stack_key(last) != stack_key(top_leak(rise)->site) &&
           (identify_operation(analysis->state->identifier, last).traits & JOINS);
}

/* `last` is the last request of a process that is over; otherwise it is zero. */
static void judge(struct trend *trend, uint64_t now_us, struct trace_site last) {
    struct analysis *analysis = trend->analysis;
    if (analysis->device->ledger.free == UNKNOWN_BYTES)
        return;
    struct rise rise = rise_of_ages(analysis);
    if (!rise.leaks)
        rise = rise_of_lengthening(analysis);
    if (!rise.leaks || is_one_generation(analysis, &rise) || is_only_filling(analysis, &rise) ||
        was_joined(analysis, &rise, last))
        return;
    *trend = (struct trend){.site = top_leak(&rise)->site,
                            .piled = rise.piled,
                            .per_second = rise.pace.per_second,
                            .rise = rise,
                            .analysis = analysis};
    uint64_t taken = measure_room(trend);
    double taken_per_us = trend->per_second / 1e6 * (double)taken / (double)rise.piled;
    bool is_paused = analysis->process->running &&
                     has_stopped(&rise.pace, now_us, rise.pace.span_us / STOPPED_DIVISOR);
    trend->left_us = is_paused ? UNKNOWN_TIME : (uint64_t)((double)trend->room / taken_per_us);
    trend->ripeness = ripeness_of(trend, taken);
    trend->level = level_of(trend, taken, now_us);
    if (trend->level == TREND_PRESSING && is_brought_in_for_model(analysis, &rise))
        trend->level = TREND_GROWING;
}

struct trend *trend_new(const struct process *process, int device, uint64_t time_us) {
    struct judgement *judgement = g_new0(struct judgement, 1);
    struct trace_site last = {0};
    uint64_t now_us = MIN(time_us, present_us(process));
    struct reading reading =
        time_us >= process->last_us && !process->running
            ? at_last_request(process, device, &last)
            : (struct reading){process, SIZE_MAX, .end_us = MIN(time_us, process->last_us)};
    reading_perform(&reading);
    struct process_state *state = &judgement->state;
    *state = (struct process_state){process, reading.memory,
                                    identifier_new(reading.memory, NULL, reading.names),
                                    .devices = g_ptr_array_new()};
    if (!memory_usage_if_any(state->memory, device))
        return &judgement->trend;
    /* With no identifier it looks up no symbols, which a steady job is then spared. */
    judgement->device = inventory_new(state->memory, NULL, device);
    g_ptr_array_add(state->devices, judgement->device);
    judgement->trend.analysis =
        analysis_new(NULL, (struct subject){state, judgement->device, NULL});
    judge(&judgement->trend, now_us, last);
    judgement->trend.is_in_past = time_us < process->last_us;
    return &judgement->trend;
}

void trend_free(struct trend *trend) {
    struct judgement *judgement = (struct judgement *)trend;
    g_clear_pointer(&trend->analysis, analysis_free);
    g_clear_pointer(&judgement->device, inventory_free);
    g_ptr_array_unref(judgement->state.devices);
    identifier_free(judgement->state.identifier);
    memory_free(judgement->state.memory);
    g_free(judgement);
}
