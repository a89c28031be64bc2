#include "follow/lane.h"

struct lane *lane_new(struct memory *memory, int where) {
    struct levels levels = {.whole = ALL_HIGHS, .recent = RECENT_HIGHS};
    struct lane *lane = g_new(struct lane, 1);
    *lane = (struct lane){where, memory, levels, levels, .floors = line_floors_new()};
    return lane;
}

void lane_forget_inventory(struct lane *lane) {
    g_clear_pointer(&lane->inventory, inventory_free);
    lane->has_sources = false;
}

void lane_free(struct lane *lane) {
    lane_forget_inventory(lane);
    g_free(lane->leak.place);
    line_floors_free(lane->floors);
    g_free(lane);
}

void lane_restart(struct lane *lane, struct memory *memory) {
    lane_forget_inventory(lane);
    line_floors_forget_blocks(lane->floors);
    lane->memory = memory;
}

static void raise_levels(struct levels *levels, uint64_t value, uint64_t from_us, uint64_t to_us) {
    highs_raise(&levels->whole, value, from_us, to_us);
    highs_raise(&levels->recent, value, from_us, to_us);
}

/* The memory's timeline has no span, so its last point is the highest since it was begun anew here.
 * A compacted trace gives lower bounds, so to replay a time again changes nothing. */
static void take_from(struct timeline *timeline, struct levels *levels, uint64_t from_us,
                      uint64_t to_us) {
    uint64_t still_us = MIN(to_us, from_us | (FINEST_SLICE_US - 1));
    raise_levels(levels, timeline->highest[TIMELINE_POINTS - 1], from_us, still_us);
    raise_levels(levels, timeline->now, still_us, to_us);
    levels->now = timeline->now;
    if (timeline->peak > levels->peak) {
        levels->peak = timeline->peak;
        levels->peak_us = timeline->peak_us;
    }
    timeline->start_us = timeline->end_us = to_us;
    timeline->highest[TIMELINE_POINTS - 1] = timeline->now;
}

void lane_advance(struct lane *lane, uint64_t from_us, uint64_t to_us) {
    struct usage *usage = memory_usage(lane->memory, lane->where);
    take_from(&usage->held, &lane->held, from_us, to_us);
    take_from(&usage->in_pools, &lane->in_pools, from_us, to_us);
    line_floors_advance(lane->floors, lane->memory, lane->where, to_us);
}

/* A long slice may owe its height to a time that is not recent. */
static void add_slice(struct levels *levels, uint64_t value, uint64_t from_us, uint64_t end_us) {
    highs_raise(&levels->whole, value, from_us, end_us - 1);
    if (end_us - from_us <= RECENT_SLICE_US)
        highs_raise(&levels->recent, value, from_us, end_us - 1);
}

void lane_add_history(struct lane *lane, const struct trace_record *record) {
    uint64_t slice_us = record->history.slice_us;
    for (size_t i = 0; i < TRACE_HISTORY_POINTS; i++) {
        uint64_t from_us = i * slice_us,
                 end_us = MIN(from_us + slice_us, lane->memory->process->dropped_until_us);
        if (from_us >= end_us)
            break;
        add_slice(&lane->held, record->history.held[i], from_us, end_us);
        add_slice(&lane->in_pools, record->history.in_pools[i], from_us, end_us);
    }
}

const struct card *lane_card(const struct lane *lane) {
    return catalog_card(lane->memory->process->catalog, lane->where);
}

const struct levels *lane_in_use(const struct lane *lane) {
    const struct usage *usage = memory_usage_if_any(lane->memory, lane->where);
    return usage_in_use(usage) == &usage->in_pools ? &lane->in_pools : &lane->held;
}

struct inventory *lane_inventory(struct lane *lane) {
    if (!lane->inventory)
        lane->inventory = inventory_new(lane->memory, NULL, lane->where);
    return lane->inventory;
}

struct inventory *lane_sources(struct lane *lane) {
    if (!lane->has_sources)
        inventory_add_sources(lane_inventory(lane), lane->memory->process->catalog);
    lane->has_sources = true;
    return lane->inventory;
}
