#include "output/export/history.h"

struct waking {
    size_t offset;
    uint64_t time_us;
};

struct walk {
    struct export_history history;
    const struct memory *memory;
    const struct trace_record *record; /* NULL once only the live are left */
    GHashTable *wakings;               /* struct waking, by the block's offset */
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
    struct walk *walk = context;
    struct lifetime lifetime = {*block, LIFETIME_BLOCK, .start_offset = block->offset};
    const struct waking *waking =
        g_hash_table_size(walk->wakings)
            ? g_hash_table_lookup(walk->wakings, GSIZE_TO_POINTER(block->offset))
            : NULL;
    if (waking) {
        lifetime.start_offset = waking->offset;
        lifetime.allocation.time_us = waking->time_us;
        g_hash_table_remove(walk->wakings, GSIZE_TO_POINTER(block->offset));
    }
    add(walk, lifetime);
}

static void note_waking(void *context, const struct allocation *block) {
    struct walk *walk = context;
    struct waking *waking = g_new(struct waking, 1);
    *waking = (struct waking){walk->record->offset, walk->record->time_us};
    g_hash_table_insert(walk->wakings, GSIZE_TO_POINTER(block->offset), waking);
}

static void add_range(void *context, struct range *range) {
    struct walk *walk = context;
    const struct range *marker = memory_pool_marker(walk->memory, range);
    struct lifetime lifetime = {range->backing->allocation, LIFETIME_DIRECT,
                                .start_offset = range->offset};
    lifetime.allocation.address = range->address;
    lifetime.allocation.bytes = range->bytes;
    if (marker->first_block || unplaced_pool_in(walk->memory, range)) {
        lifetime.kind = marker->bytes == range->bytes ? LIFETIME_SEGMENT : LIFETIME_MAPPING;
        lifetime.allocation.stream = marker->stream;
        lifetime.reserved_range = marker->address;
    }
    add(walk, lifetime);
}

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
    memory_will_end_at(memory, state->memory->last_offset);
    struct trace_record record;
    g_autoptr(GHashTable) wakings = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    struct walk walk = {.history.lifetimes = g_array_new(false, false, sizeof(struct lifetime)),
                        .memory = memory,
                        .record = &record,
                        .wakings = wakings};
    for (int where = ON_HOST; where < TRACE_MAX_DEVICES; where++)
        walk.shown[where - ON_HOST] = run_shows(run, state->process, where);
    memory->watcher = (struct memory_watcher){add_block, note_waking, add_range, &walk};

    struct records records = records_of(state->process);
    while (records_next(&records, &record) && record.offset <= state->memory->last_offset) {
        memory_apply(memory, &record);
        if (observe)
            observe(context, memory, &record);
        if (walk.history.lifetimes->len / 2 > max_freed)
            keep_latest(&walk.history, max_freed);
    }
    keep_latest(&walk.history, max_freed);
    walk.record = NULL;
    g_tree_foreach(memory->ranges, add_live_range, &walk);
    const struct allocation *block = NULL;
    for (size_t at = 0; (block = memory_next_block(memory, &at));)
        if (!block->asleep)
            add_block(&walk, block);
    memory_free(memory);
    return walk.history;
}

GPtrArray *failures_so_far(const struct run *run, const struct process_state *state) {
    GPtrArray *failures = g_ptr_array_new();
    FOR_EACH(struct refusal, failure, run->failures)
        if (failure->process == state->process && failure->offset <= state->memory->last_offset)
            g_ptr_array_add(failures, failure);
    return failures;
}
