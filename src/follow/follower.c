#include "follow/follower.h"

#include "base/numbers.h"
#include "load/run.h"

enum {
    /* A trace on a network file system is copied there about once a minute. */
    SILENCE_OF_THE_LIVING_US = 5 * 60 * G_USEC_PER_SEC,
    /* An ending can still be written after the process has gone. */
    REST_WHEN_OVER_US = 10 * G_USEC_PER_SEC,
    /* A recorder that outruns compaction rewrites its trace all the time. To load that again and
     * again would take the very processor time that compaction lacks. */
    REST_FOR_EACH_US_OF_RELOADING = 10,
};

struct follower *follower_new(const char *path, const struct filter *filter) {
    struct follower *follower = g_new(struct follower, 1);
    *follower =
        (struct follower){.path = g_strdup(path),
                          .filter = filter,
                          .lanes = g_ptr_array_new_with_free_func((GDestroyNotify)lane_free),
                          .incidents = incidents_new()};
    return follower;
}

static void forget_lanes(struct follower *follower) {
    g_ptr_array_set_size(follower->lanes, 0);
    follower->last_lane = NULL;
    g_clear_pointer(&follower->memory, memory_free);
}

void follower_free(struct follower *follower) {
    forget_lanes(follower);
    g_ptr_array_unref(follower->lanes);
    g_array_unref(follower->incidents);
    g_clear_pointer(&follower->process, process_free);
    g_clear_error(&follower->problem);
    g_free(follower->path);
    g_free(follower);
}

static int in_order_shown(const void *left, const void *right) {
    int a = (*(struct lane *const *)left)->where, b = (*(struct lane *const *)right)->where;
    return (a == ON_HOST) - (b == ON_HOST) ?: a - b;
}

static struct lane *lane_at(struct follower *follower, int where) {
    if (follower->last_lane && follower->last_lane->where == where)
        return follower->last_lane;
    FOR_EACH(struct lane, lane, follower->lanes)
        if (lane->where == where)
            return follower->last_lane = lane;
    follower->last_lane = lane_new(follower->memory, where);
    g_ptr_array_add(follower->lanes, follower->last_lane);
    g_ptr_array_sort(follower->lanes, in_order_shown);
    return follower->last_lane;
}

static void add_lane(void *where, void *usage, void *follower) {
    lane_at(follower, GPOINTER_TO_INT(where));
}

static void see_block_begin(void *follower, const struct allocation *block) {
    line_floors_add(lane_at(follower, block->where)->floors, block);
}

static void see_block_end(void *follower, const struct allocation *block) {
    line_floors_remove(lane_at(follower, block->where)->floors, block);
}

static void see_range_end(void *follower, struct range *range) {}

static void advance(struct follower *follower, uint64_t time_us) {
    time_us = MAX(time_us, follower->reached_us);
    g_hash_table_foreach(follower->memory->usages, add_lane, follower);
    FOR_EACH(struct lane, lane, follower->lanes)
        lane_advance(lane, follower->reached_us, time_us);
    follower->reached_us = time_us;
}

static void apply(struct follower *follower, const struct trace_record *record) {
    struct memory *memory = follower->memory;
    if (record->time_us > (follower->reached_us | (FINEST_SLICE_US - 1)))
        advance(follower, record->time_us);
    memory_apply(memory, record);
    if (record->type == RECORD_BLOCK) {
        unsigned pool = catalog_origin(memory->process->catalog, record->origin).pool;
        const struct allocation *block =
            address_map_get(&memory->block_map, block_key(pool, record->block.address));
        if (block && !block->asleep)
            see_block_begin(follower, block);
    } else if (record->type == RECORD_HISTORY) {
        lane_add_history(lane_at(follower, record->history.where), record);
    }
}

/* A process that records nothing still holds what it held, so its time goes on. */
static uint64_t present_us(const struct process *process) {
    uint64_t age_us = bytes_less((uint64_t)g_get_real_time(), process_wall_us(process, 0));
    return process->running && !process_is_partial(process) ? age_us : process->last_us;
}

static void read_on(struct follower *follower, uint64_t until_us) {
    if (records_offset(&follower->unread) != records_offset(&follower->process->unread))
        FOR_EACH(struct lane, lane, follower->lanes)
            lane_forget_inventory(lane);
    struct trace_record record;
    while (records_next(&follower->unread, &record))
        apply(follower, &record);
    advance(follower, MAX(until_us, follower->process->last_us));
    follower->failure_count =
        incidents_update(follower->incidents, follower->process, follower->filter);
}

static void begin_replay(struct follower *follower) {
    struct memory *memory = memory_new(follower->process, 0, 0);
    memory->watcher =
        (struct memory_watcher){see_block_end, see_block_begin, see_range_end, follower};
    FOR_EACH(struct lane, lane, follower->lanes)
        lane_restart(lane, memory);
    g_clear_pointer(&follower->memory, memory_free);
    follower->memory = memory;
    follower->unread = records_of(follower->process);
    follower->reached_us = 0;
}

/* An outline of a process that does not pass, and otherwise all of it. */
static struct process *load(struct follower *follower) {
    if (follower->filter->words && !follower->memory) {
        struct process *outline = process_load_outline(follower->path);
        if (outline && !filter_passes_process(follower->filter, outline))
            return outline;
        g_clear_pointer(&outline, process_free);
    }
    struct process *process = process_load(follower->path, &follower->problem);
    return process ? process_freshest(process) : NULL;
}

static void load_afresh(struct follower *follower) {
    g_clear_error(&follower->problem);
    struct process *before = follower->process, *process = follower->process = load(follower);
    if (!process || !before || !is_same_process(before, process)) {
        forget_lanes(follower);
        follower->is_out_of_sight = follower->may_lack_peaks = false;
        follower->reached_us = 0;
    }
    follower->may_lack_peaks |=
        process && process->outran_compaction && process->dropped_until_us > follower->reached_us;
    if (process && !process->parts.start.skips)
        begin_replay(follower);
    g_clear_pointer(&before, process_free);
}

static bool is_live(const struct follower *follower, int64_t now_us) {
    const struct process *process = follower->process;
    if (!process || process->running || process->header.ending != ENDING_NONE)
        return process && process->running;
    if (follower->is_out_of_sight)
        return now_us - follower->heard_us < SILENCE_OF_THE_LIVING_US;
    return !process_is_on_this_host(process) &&
           (uint64_t)g_get_real_time() < process_over_at_us(process) + SILENCE_OF_THE_LIVING_US;
}

/* Returns whether it had to load the trace afresh. */
static bool keep_up(struct follower *follower, int64_t now_us) {
    struct process *process = follower->process;
    bool was_running = process && process->running, was_unseen = process && !was_running;
    uint64_t last_us = process ? process->last_us : 0, until_us = process ? present_us(process) : 0;
    bool needs_load = !process || !process_catch_up(process, NULL) ||
                      (!follower->memory && filter_passes_process(follower->filter, process));
    if (needs_load) {
        load_afresh(follower);
        process = follower->process;
        until_us = 0;
    }
    if (process && (was_running || process->last_us != last_us)) {
        follower->heard_us = now_us;
        follower->is_out_of_sight = was_unseen;
    }
    follower->is_live = is_live(follower, now_us);
    if (follower->memory)
        read_on(follower, process->running ? until_us ?: present_us(process) : 0);
    return needs_load;
}

void follower_update(struct follower *follower) {
    int64_t now_us = g_get_monotonic_time();
    if (now_us < follower->due_us)
        return;
    bool had_process = follower->process, was_reloaded = follower->was_reloaded;
    follower->was_reloaded = keep_up(follower, now_us) && had_process;
    int64_t done_us = g_get_monotonic_time();
    if (was_reloaded && follower->was_reloaded)
        follower->due_us = done_us + REST_FOR_EACH_US_OF_RELOADING * (done_us - now_us);
    else if (had_process && follower->process && !follower->is_live &&
             now_us - follower->heard_us > REST_WHEN_OVER_US)
        follower->due_us = done_us + REST_WHEN_OVER_US;
}
