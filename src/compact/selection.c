#include "compact/selection.h"

enum { KEPT_REFUSALS = 4, RECENT_SHARE = 7 };

static void keep(struct selection *selection, size_t offset) {
    address_map_set(&selection->kept, offset, selection);
}

/* Slices are a power of two long, so that each compaction's fit exactly into the next one's. */
static void replay_history(struct selection *selection, const struct process *process) {
    selection->slice_us = 1;
    while (process->last_us / selection->slice_us >= TIMELINE_POINTS)
        selection->slice_us *= 2;
    selection->history = memory_new(process, 0, selection->slice_us * TIMELINE_POINTS);
    struct records records = records_of(process);
    struct trace_record record;
    size_t wanted = process->end_offset - process->end_offset / RECENT_SHARE;
    while (records_offset(&records) < wanted && records_next(&records, &record))
        memory_apply(selection->history, &record);
    selection->recent_offset = records_offset(&records);
    selection->recent_us = records_time_us(&records);
    memory_complete_timelines(selection->history, records_time_us(&records));
}

static void protect_refusals(struct selection *selection, const struct process *process,
                             GHashTable *moments) {
    const GPtrArray *refusals = process->refusals;
    const struct refusal *first_failure = NULL, *last_failure = NULL;
    FOR_EACH(const struct refusal, refusal, refusals)
        if (refusal_is_failure(refusal)) {
            first_failure = first_failure ?: refusal;
            last_failure = refusal;
        }
    for (guint i = 0; i < refusals->len; i++) {
        const struct refusal *refusal = refusals->pdata[i];
        bool stays = refusal == first_failure || refusal == last_failure ||
                     i + KEPT_REFUSALS >= refusals->len;
        FOR_EACH(const size_t, offset, refusal->offsets)
            stays |= *offset >= selection->recent_offset;
        if (!stays) {
            selection->dropped_failures += refusal_is_failure(refusal);
            continue;
        }
        FOR_EACH(const size_t, offset, refusal->offsets)
            keep(selection, *offset);
        g_hash_table_add(moments, GSIZE_TO_POINTER(refusal->offset));
    }
}

static GHashTable *find_moments(struct selection *selection, const struct process *process) {
    GHashTable *moments = g_hash_table_new(NULL, NULL);
    g_autoptr(GList) usages = g_hash_table_get_values(selection->history->usages);
    for (const GList *next = usages; next; next = next->next) {
        const struct usage *usage = next->data;
        g_hash_table_add(moments, GSIZE_TO_POINTER(usage->held.peak_offset));
        g_hash_table_add(moments, GSIZE_TO_POINTER(usage->in_pools.peak_offset));
    }
    g_hash_table_add(moments, GSIZE_TO_POINTER(process->sticky.offset));
    keep(selection, process->sticky.offset);
    protect_refusals(selection, process, moments);
    return moments;
}

static void keep_backing(void *key, void *backing, void *selection) {
    keep(selection, ((const struct backing *)backing)->allocation.offset);
}

static gboolean keep_range(void *key, void *range, void *selection) {
    keep(selection, ((const struct range *)range)->offset);
    keep(selection, ((const struct range *)range)->first_block);
    return false;
}

static void keep_context(void *key, void *context, void *selection) {
    keep(selection, ((const struct context *)context)->offset);
}

static void keep_pending(void *key, void *pending, void *selection) {
    keep(selection, ((const struct pending_call *)pending)->offset);
}

static void keep_sample(struct selection *selection, size_t offset, uint64_t footprint) {
    keep(selection, offset);
    g_hash_table_insert(selection->footprints, GSIZE_TO_POINTER(offset),
                        GSIZE_TO_POINTER(footprint + 1));
}

static void keep_samples(void *key, void *value, void *context) {
    const struct usage *usage = value;
    struct selection *selection = context;
    keep_sample(selection, usage->sample_offset, usage->sample_footprint);
    keep_sample(selection, usage->roomiest_offset, usage->roomiest_footprint);
    keep_sample(selection, usage->full_offset, usage->full_footprint);
    keep(selection, usage->driver_pools_offset);
    keep(selection, usage->listing_offset);
}

static void keep_state(struct selection *selection, const struct memory *memory) {
    const struct allocation *block = NULL;
    for (size_t at = 0; (block = memory_next_block(memory, &at));)
        keep(selection, block->offset);
    for (size_t at = 0; (block = address_map_next(&memory->inner_map, &at));)
        keep(selection, block->offset);
    g_hash_table_foreach(memory->backings, keep_backing, selection);
    g_tree_foreach(memory->ranges, keep_range, selection);
    g_tree_foreach(memory->reserved_ranges, keep_range, selection);
    g_hash_table_foreach(memory->contexts, keep_context, selection);
    g_hash_table_foreach(memory->in_flight, keep_pending, selection);
    g_hash_table_foreach(memory->usages, keep_samples, selection);
    keep(selection, memory->host_offset);
    keep(selection, memory->phase_offset);
}

static int earlier_first(const void *left, const void *right) {
    return (GPOINTER_TO_SIZE(left) > GPOINTER_TO_SIZE(right)) -
           (GPOINTER_TO_SIZE(left) < GPOINTER_TO_SIZE(right));
}

static void keep_what_was_live(struct selection *selection, const struct process *process) {
    g_autoptr(GHashTable) moments = find_moments(selection, process);
    g_autoptr(GList) offsets = g_list_sort(g_hash_table_get_keys(moments), earlier_first);
    struct memory *memory = memory_new(process, 0, 0);
    struct records records = records_of(process);
    struct trace_record record;
    for (const GList *next = offsets; next; next = next->next) {
        size_t moment = GPOINTER_TO_SIZE(next->data);
        if (moment == 0 || moment >= selection->recent_offset)
            continue;
        while (records_offset(&records) <= moment && records_next(&records, &record))
            memory_apply(memory, &record);
        keep_state(selection, memory);
    }
    memory_free(memory);
    keep_state(selection, selection->history);
}

/* A mapping makes nothing new: it changes the memory that it maps. */
static bool makes_something(const struct trace_call *call) {
    return call->memory != MEMORY_NONE && call->api != API_MEM_MAP;
}

static void see_return(struct selection *selection, struct memory *survivors,
                       struct trace_record *record) {
    void *thread =
        GUINT_TO_POINTER(catalog_origin(survivors->process->catalog, record->origin).thread);
    const struct pending_call *pending = g_hash_table_lookup(survivors->in_flight, thread);
    if (!pending)
        return;
    size_t call_offset = pending->offset;
    /* A call that was in flight at a protected moment must not stay so for ever. */
    bool stays =
        selection_keeps(selection, record->offset) || selection_keeps(selection, call_offset);
    uint64_t changes = survivors->changes;
    if (stays || !makes_something(&pending->call))
        memory_apply(survivors, record);
    if (stays || survivors->changes != changes) {
        keep(selection, call_offset);
        keep(selection, record->offset);
    }
}

static void keep_what_touches_it(struct selection *selection, const struct process *process) {
    struct memory *survivors = memory_new(process, 0, 0);
    struct records records = records_of(process);
    struct trace_record record;
    bool has_host = false;
    while (records_next(&records, &record) && record.offset < selection->recent_offset) {
        uint64_t changes = survivors->changes;
        if (record.type == RECORD_RETURN)
            see_return(selection, survivors, &record);
        else if (record.type != RECORD_BLOCK || selection_keeps(selection, record.offset))
            memory_apply(survivors, &record);
        /* The first sample of the host is what later kill counts are measured from. */
        if (survivors->changes != changes || (record.type == RECORD_HOST && !has_host))
            keep(selection, record.offset);
        has_host |= record.type == RECORD_HOST;
    }
    memory_free(survivors);
}

struct selection selection_make(const struct process *process) {
    struct selection selection = {.kept = address_map_new(),
                                  .footprints = g_hash_table_new(NULL, NULL),
                                  .dropped_failures = process->dropped_failures};
    replay_history(&selection, process);
    keep_what_was_live(&selection, process);
    keep_what_touches_it(&selection, process);
    return selection;
}

void selection_clear(struct selection *selection) {
    address_map_clear(&selection->kept);
    g_hash_table_unref(selection->footprints);
    memory_free(selection->history);
}
