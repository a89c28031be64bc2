#include "export/history.h"

struct walk {
    struct export_history history;
    const struct memory *memory;
    const struct trace_record *record; /* NULL once only the live are left */
    bool shown[TRACE_MAX_DEVICES - ON_HOST];
};

static void add(struct walk *walk, struct lifetime lifetime) {
    if (!walk->shown[lifetime.allocation.where - ON_HOST])
        return;
    if (walk->record) {
        lifetime.end_offset = walk->record->offset;
        lifetime.end_us = walk->record->time_us;
    }
    g_array_append_val(walk->history.lifetimes, lifetime);
}

static void add_block(void *context, const struct allocation *block) {
    add(context, (struct lifetime){*block, LIFETIME_BLOCK, .start_offset = block->offset});
}

static void add_range(void *context, struct range *range) {
    struct walk *walk = context;
    const struct range *marker = memory_pool_marker(walk->memory, range);
    struct lifetime lifetime = {range->backing->allocation, LIFETIME_DIRECT,
                                .start_offset = range->offset};
    lifetime.allocation.address = range->address;
    lifetime.allocation.bytes = range->bytes;
    if (marker->first_block) {
        lifetime.kind = marker == range ? LIFETIME_SEGMENT : LIFETIME_MAPPING;
        lifetime.allocation.stream = marker->stream;
        lifetime.reservation = marker->address;
    }
    add(walk, lifetime);
}

static void add_live_block(void *address, void *block, void *walk) { add_block(walk, block); }

static gboolean add_live_range(void *key, void *range, void *walk) {
    add_range(walk, range);
    return false;
}

static void keep_latest(struct export_history *history, unsigned count) {
    if (!count || history->lifetimes->len <= count)
        return;
    guint excess = history->lifetimes->len - count;
    const struct lifetime *last = &g_array_index(history->lifetimes, struct lifetime, excess - 1);
    history->dropped += excess;
    history->dropped_until_offset = last->end_offset;
    history->dropped_until_us = last->end_us;
    g_array_remove_range(history->lifetimes, 0, excess);
}

struct export_history export_history_of(const struct run *run, const struct process_state *state,
                                        unsigned max_freed, history_observer *observe,
                                        void *context) {
    struct memory *memory = memory_new(state->process, 0, 0);
    struct trace_record record;
    struct walk walk = {.history.lifetimes = g_array_new(false, false, sizeof(struct lifetime)),
                        .memory = memory,
                        .record = &record};
    for (int where = ON_HOST; where < TRACE_MAX_DEVICES; where++)
        walk.shown[where - ON_HOST] = run_shows(run, state->process, where);
    memory->watcher = (struct memory_watcher){add_block, add_range, &walk};

    struct trace_reader reader = state->process->start;
    while (trace_reader_next(&reader, &record) && record.offset <= state->memory->last_offset) {
        memory_apply(memory, &record);
        if (observe)
            observe(context, memory, &record);
        if (walk.history.lifetimes->len / 2 > max_freed)
            keep_latest(&walk.history, max_freed);
    }
    keep_latest(&walk.history, max_freed);
    walk.record = NULL;
    g_tree_foreach(memory->ranges, add_live_range, &walk);
    g_hash_table_foreach(memory->blocks, add_live_block, &walk);
    memory_free(memory);
    return walk.history;
}

GPtrArray *failures_so_far(const struct run *run, const struct process_state *state) {
    GPtrArray *failures = g_ptr_array_new();
    for (guint i = 0; i < run->failures->len; i++) {
        struct refusal *failure = run->failures->pdata[i];
        if (failure->process == state->process && failure->offset <= state->memory->last_offset)
            g_ptr_array_add(failures, failure);
    }
    return failures;
}
