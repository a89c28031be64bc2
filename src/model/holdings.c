#include "model/holdings.h"

#include "model/numbers.h"

uint64_t wanted_bytes(const struct catalog *catalog, struct trace_site site) {
    const struct shape *shape = catalog_shape(catalog, site.shape);
    return shape && shape->bytes ? shape->bytes : UNKNOWN_BYTES;
}

const struct timeline *usage_in_use(const struct usage *usage) {
    return usage->tensors.peak ? &usage->tensors : &usage->held;
}

static int largest_allocation_first(const void *left, const void *right) {
    const struct allocation *a = *(struct allocation *const *)left;
    const struct allocation *b = *(struct allocation *const *)right;
    return descending(a->bytes, b->bytes)
               ?: descending(b->time_us, a->time_us) ?: descending(b->address, a->address);
}

static int largest_total_first(const void *left, const void *right) {
    const struct source_line_total *a = left, *b = right;
    return descending(a->bytes, b->bytes);
}

static void add_to_key(GString *key, const struct frame *frame) {
    if (frame && frame->file)
        g_string_append_printf(key, "%p:%d", (const void *)frame->file, frame->line);
    else if (frame && frame->function)
        g_string_append_printf(key, "%p", (const void *)frame->function);
    else if (frame)
        g_string_append_printf(key, "%p+%" G_GUINT64_FORMAT, (const void *)frame->module,
                               frame->address);
    g_string_append_c(key, ' ');
}

static GArray *total_by_line(struct catalog *catalog, const GPtrArray *live) {
    GArray *lines = g_array_new(false, true, sizeof(struct source_line_total));
    /* Both give 1 + an index into `lines`. */
    g_autoptr(GHashTable) by_stack = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) by_place = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; i < live->len; i++) {
        const struct allocation *allocation = live->pdata[i];
        const GArray *stack = catalog_stack(catalog, allocation->site);
        guint number = GPOINTER_TO_UINT(g_hash_table_lookup(by_stack, stack));
        if (!number) {
            struct source_line_total total = {.place = place_of(catalog, stack)};
            GString *key = g_string_new(NULL);
            add_to_key(key, total.place.user);
            add_to_key(key, total.place.library);
            number = GPOINTER_TO_UINT(g_hash_table_lookup(by_place, key->str));
            if (!number)
                number = g_array_append_val(lines, total)->len;
            g_hash_table_insert(by_place, g_string_free(key, false), GUINT_TO_POINTER(number));
            g_hash_table_insert(by_stack, (void *)stack, GUINT_TO_POINTER(number));
        }
        struct source_line_total *total =
            &g_array_index(lines, struct source_line_total, number - 1);
        total->bytes += allocation->bytes;
        total->count++;
    }
    g_array_sort(lines, largest_total_first);
    return lines;
}

/* What others held at the last sample is taken to be what they hold now. */
static void share_out_the_rest(struct ledger *ledger, uint64_t known, uint64_t capacity,
                               const struct usage *usage) {
    ledger->free = ledger->unattributed = ledger->other_processes = UNKNOWN_BYTES;
    ledger->overcommitted = capacity ? bytes_less(known, capacity) : UNKNOWN_BYTES;
    if (!capacity || !usage->sample_offset)
        return;
    uint64_t rest = bytes_less(capacity, known);
    uint64_t outside = bytes_less(capacity, usage->sample_free + usage->sample_footprint);
    ledger->free = MIN(rest, bytes_less(capacity, outside + usage_footprint(usage)));
    ledger->unattributed = rest - ledger->free;
    if (!usage->holders_offset)
        return;
    uint64_t others = 0;
    for (size_t i = 0; i < usage->holder_count; i++)
        others += usage->holders[i].bytes;
    ledger->other_processes = MIN(others, ledger->unattributed);
    ledger->unattributed -= ledger->other_processes;
}

static struct ledger make_ledger(const struct holdings *holdings, uint64_t direct,
                                 bool cache_was_flushed) {
    const struct pool *pool = &holdings->pool;
    const struct usage *usage = holdings->usage;
    /* Without PyTorch's list: only a private pool keeps idle segments through a flush. */
    uint64_t outlived_flush = cache_was_flushed && !pool->knows_private ? pool->wholly_idle : 0;
    struct ledger ledger = {
        .tensors = usage->tensors.now,
        .stranded = pool->stranded,
        .releasable = pool->wholly_idle - outlived_flush + usage_pools_idle(usage),
        .private_pools = pool->private_idle + outlived_flush + usage->graphs_reserved,
        .libraries = direct};
    if (!ledger.private_pools && holdings->has_pool && !cache_was_flushed && !pool->knows_private)
        ledger.private_pools = UNKNOWN_BYTES;
    share_out_the_rest(&ledger,
                       ledger.tensors + pool_idle(pool) + direct + usage_pools_idle(usage) +
                           usage->graphs_reserved,
                       holdings->card->capacity, usage);
    return ledger;
}

static int largest_library_first(const void *left, const void *right) {
    const struct library_total *a = left, *b = right;
    return descending(a->bytes, b->bytes);
}

static GArray *total_by_library(struct catalog *catalog, const GPtrArray *live) {
    GArray *totals = g_array_new(false, false, sizeof(struct library_total));
    for (guint i = 0; i < live->len; i++) {
        const struct allocation *allocation = live->pdata[i];
        if (allocation->pooled || allocation->managed)
            continue;
        const char *name = library_in(catalog_native_stack(catalog, allocation->site.native_stack));
        guint index = 0;
        while (index < totals->len &&
               g_strcmp0(g_array_index(totals, struct library_total, index).name, name) != 0)
            index++;
        if (index == totals->len)
            g_array_append_vals(totals, &(struct library_total){name, 0}, 1);
        g_array_index(totals, struct library_total, index).bytes += allocation->bytes;
    }
    g_array_sort(totals, largest_library_first);
    return totals;
}

static uint64_t cost_of_contexts(const struct memory *memory, int ordinal) {
    uint64_t total = 0;
    g_autoptr(GList) contexts = g_hash_table_get_values(memory->contexts);
    for (const GList *next = contexts; next; next = next->next) {
        const struct context *context = next->data;
        if (context->device == ordinal && context->cost == 0)
            return UNKNOWN_BYTES;
        total += context->device == ordinal ? context->cost : 0;
    }
    return total;
}

struct holdings *holdings_new(const struct memory *memory, struct identifier *identifier, int where,
                              bool cache_was_flushed) {
    const struct process *process = memory->process;
    struct holdings *holdings = g_new0(struct holdings, 1);
    holdings->where = where;
    holdings->card = catalog_card(process->catalog, where);
    holdings->usage = g_hash_table_lookup(memory->usages, GINT_TO_POINTER(where));
    holdings->has_pool = holdings->usage->tensors.peak > 0;
    holdings->live = g_ptr_array_new();

    GHashTableIter entries;
    void *entry = NULL;
    for (g_hash_table_iter_init(&entries, memory->blocks);
         g_hash_table_iter_next(&entries, NULL, &entry);)
        if (((struct allocation *)entry)->where == where)
            g_ptr_array_add(holdings->live, entry);
    holdings->pool = pool_measure(memory, where, holdings->live);

    uint64_t direct = 0;
    for (g_hash_table_iter_init(&entries, memory->backings);
         g_hash_table_iter_next(&entries, NULL, &entry);) {
        struct allocation *allocation = &((struct backing *)entry)->allocation;
        if (allocation->where == where && !g_hash_table_contains(holdings->pool.backings, entry)) {
            g_ptr_array_add(holdings->live, allocation);
            direct += allocation->managed ? 0 : allocation->bytes;
        }
    }
    g_ptr_array_sort(holdings->live, largest_allocation_first);

    for (guint i = 0; i < holdings->live->len; i++) {
        const struct allocation *allocation = holdings->live->pdata[i];
        holdings->rounding +=
            bytes_less(allocation->bytes, wanted_bytes(process->catalog, allocation->site));
    }
    holdings->ledger = make_ledger(holdings, direct, cache_was_flushed);
    g_autoptr(GPtrArray) totalled =
        identifier ? g_ptr_array_ref(holdings->live) : g_ptr_array_new();
    holdings->lines = total_by_line(process->catalog, totalled);
    holdings->libraries = total_by_library(process->catalog, totalled);
    holdings->census = census_take(identifier, totalled);
    holdings->contexts = cost_of_contexts(memory, where);
    return holdings;
}

void holdings_free(struct holdings *holdings) {
    pool_clear(&holdings->pool);
    census_clear(&holdings->census);
    g_ptr_array_unref(holdings->live);
    g_array_unref(holdings->lines);
    g_array_unref(holdings->libraries);
    g_free(holdings);
}
