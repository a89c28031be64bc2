#include "scene/inventory.h"

#include "base/sort.h"

uint64_t wanted_bytes(const struct catalog *catalog, struct trace_site site) {
    const struct shape *shape = catalog_shape(catalog, site.shape);
    return shape && shape->bytes ? shape->bytes : UNKNOWN_BYTES;
}

const struct timeline *usage_in_use(const struct usage *usage) {
    bool is_all_in_use = usage->framework && usage->framework->keeps_nothing_idle;
    return usage->in_pools.peak && !is_all_in_use ? &usage->in_pools : &usage->held;
}

static int largest_allocation_first(const void *left, const void *right) {
    const struct allocation *a = *(struct allocation *const *)left;
    const struct allocation *b = *(struct allocation *const *)right;
    return descending(a->bytes, b->bytes)
               ?: descending(b->time_us, a->time_us) ?: descending(b->address, a->address);
}

static void add_to_key(GString *key, const struct frame *frame) {
    if (frame && frame->file)
        g_string_append_printf(key, "%p:%d", (const void *)frame->file, frame->line);
    else if (frame && frame->function)
        g_string_append_printf(key, "%p", (const void *)frame->function);
    else if (frame)
        g_string_append_printf(key, "%p+%" G_GUINT64_FORMAT, (const void *)frame->binary,
                               frame->address);
    g_string_append_c(key, ' ');
}

static GArray *total_by_line(struct catalog *catalog, const GPtrArray *live) {
    GArray *lines = g_array_new(false, true, sizeof(struct source_line_total));
    /* Both give 1 + an index into `lines`. */
    g_autoptr(GHashTable) by_stack = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) by_place = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    FOR_EACH(const struct allocation, allocation, live) {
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
    SORT_BY(struct source_line_total, bytes, descending, lines);
    return lines;
}

/* Rounding shows as free memory that has gone faster than the process took it. */
static uint64_t rounding_borne_out(const struct inventory *inventory, uint64_t unattributed) {
    const struct usage *usage = inventory->usage;
    uint64_t gone = bytes_less(usage->most_room, usage->sample_free + usage->sample_footprint);
    uint64_t contexts = inventory->contexts == UNKNOWN_BYTES ? 0 : inventory->contexts;
    return MIN(usage->rounding, MIN(gone, bytes_less(unattributed, contexts)));
}

uint64_t inventory_rounding_of(const struct inventory *inventory,
                               const struct allocation *allocation) {
    if (!inventory->ledger.rounded_up)
        return 0;
    return (uint64_t)((__uint128_t)allocation_rounding(allocation) * inventory->ledger.rounded_up /
                      inventory->usage->rounding);
}

/* What others held at the last sample is taken to be what they hold now. */
static void share_out_the_rest(struct ledger *ledger, uint64_t known,
                               const struct inventory *inventory) {
    const struct usage *usage = inventory->usage;
    uint64_t capacity = inventory->card->capacity;
    ledger->free = ledger->unattributed = ledger->other_processes = UNKNOWN_BYTES;
    ledger->overcommitted = capacity ? bytes_less(known, capacity) : UNKNOWN_BYTES;
    if (!capacity || !usage->sample_offset)
        return;
    uint64_t room = MIN(capacity, usage->sample_free + usage->sample_footprint);
    /* Where more is granted than there is, what CUDA and Windows hold stays on the card. */
    bool may_spill = inventory->may_spill && usage->most_room;
    uint64_t most_room = may_spill ? MIN(capacity, usage->most_room) : capacity;
    ledger->free = bytes_less(MIN(room, most_room), usage_footprint(usage));
    ledger->overcommitted = bytes_less(known + ledger->free, most_room);
    ledger->unattributed = capacity + ledger->overcommitted - known - ledger->free;
    if (usage->listing_offset) {
        uint64_t others = 0;
        for (size_t i = 0; i < usage->listed_count; i++)
            others += usage->listed[i].bytes;
        ledger->other_processes = MIN(others, ledger->unattributed);
        ledger->unattributed -= ledger->other_processes;
    }
    ledger->rounded_up = rounding_borne_out(inventory, ledger->unattributed);
    ledger->unattributed -= ledger->rounded_up;
}

static struct ledger make_ledger(const struct inventory *inventory, uint64_t direct,
                                 uint64_t outlived_flush) {
    const struct layout *layout = &inventory->layout;
    const struct usage *usage = inventory->usage;
    struct ledger ledger = {
        .in_pools = usage->in_pools.now,
        .stranded = layout->stranded,
        .releasable = layout->wholly_idle - outlived_flush + usage_driver_pools_idle(usage),
        .private_pools = layout->private_idle + outlived_flush + usage->graphs_reserved,
        .libraries = direct,
        .asleep = usage->asleep};
    if (!ledger.private_pools && inventory->has_pool && inventory->flush != FLUSH_DONE &&
        !layout->knows_private)
        ledger.private_pools = UNKNOWN_BYTES;
    share_out_the_rest(&ledger,
                       ledger.in_pools + layout_idle(layout) + direct +
                           usage_driver_pools_idle(usage) + usage->graphs_reserved,
                       inventory);
    return ledger;
}

static GArray *total_by_library(struct catalog *catalog, const GPtrArray *live) {
    GArray *totals = g_array_new(false, false, sizeof(struct library_total));
    FOR_EACH(const struct allocation, allocation, live) {
        if (allocation->pool || allocation->managed)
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
    SORT_BY(struct library_total, bytes, descending, totals);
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

static struct allocation *part_of(struct inventory *inventory, const struct allocation *block,
                                  uint64_t bytes) {
    struct allocation *part = g_new(struct allocation, 1);
    *part = *block;
    part->bytes = bytes;
    g_ptr_array_add(inventory->parts, part);
    return part;
}

static void set_sleepers_apart(struct inventory *inventory, const struct memory *memory) {
    inventory->asleep = g_ptr_array_new();
    inventory->parts = g_ptr_array_new_with_free_func(g_free);
    for (guint i = inventory->usage->asleep ? inventory->live->len : 0; i-- > 0;) {
        struct allocation *block = inventory->live->pdata[i];
        if (!block->asleep)
            continue;
        if (block->asleep == block->bytes) {
            g_ptr_array_add(inventory->asleep, g_ptr_array_remove_index_fast(inventory->live, i));
        } else {
            g_ptr_array_add(inventory->asleep, part_of(inventory, block, block->asleep));
            inventory->live->pdata[i] = part_of(inventory, block, block->bytes - block->asleep);
        }
    }
    g_ptr_array_sort(inventory->asleep, largest_allocation_first);
    g_autoptr(GArray) segments = memory_sleeping_segments(memory, inventory->where);
    FOR_EACH(const struct sleeping_segment, segment, segments)
        inventory->asleep_reserved += segment->bytes;
}

static bool is_refused_with_room(const struct refusal *refusal, const struct inventory *inventory) {
    uint64_t asked = MAX(refusal->bytes, refusal->driver_bytes),
             free_bytes = inventory->ledger.free;
    return refusal->memory == MEMORY_DEVICE && refusal->driver_bytes && asked <= free_bytes &&
           free_bytes - asked <= driver_slack(inventory->card->capacity);
}

const struct pool_total *inventory_pool(const struct inventory *inventory,
                                        const struct pool *pool) {
    FOR_EACH(const struct pool_total, total, inventory->pools)
        if (total->pool == pool)
            return total;
    return NULL;
}

const struct pool_total *inventory_framework_pool(const struct inventory *inventory) {
    FOR_EACH(const struct pool_total, total, inventory->pools)
        if (total->pool->framework == inventory->framework)
            return total;
    return NULL;
}

static struct pool_total *total_for(struct inventory *inventory, const struct pool *pool) {
    if (!inventory_pool(inventory, pool))
        g_array_append_vals(inventory->pools,
                            &(struct pool_total){pool, .inner = g_ptr_array_new()}, 1);
    return (struct pool_total *)inventory_pool(inventory, pool);
}

static int most_held_first(const void *left, const void *right) {
    const struct pool_total *a = left, *b = right;
    return descending(MAX(a->layout->reserved, a->in_use), MAX(b->layout->reserved, b->in_use))
               ?: ascending(a->pool->number, b->pool->number);
}

/* `live` still holds just the blocks. */
static void total_by_pool(struct inventory *inventory, const struct memory *memory) {
    inventory->pools = g_array_new(false, false, sizeof(struct pool_total));
    FOR_EACH(const struct pool, pool, inventory->layout.owners)
        total_for(inventory, pool);
    FOR_EACH(const struct allocation, block, inventory->live) {
        struct pool_total *total = total_for(inventory, block->pool);
        total->in_use += block->bytes - block->asleep;
        total->block_count++;
    }
    g_autoptr(GHashTable) carved = g_hash_table_new(NULL, NULL);
    struct allocation *block = NULL;
    for (size_t at = 0; (block = address_map_next(&memory->inner_map, &at));) {
        if (block->where != inventory->where)
            continue;
        struct pool_total *total = total_for(inventory, block->pool);
        total->inner_in_use += block->bytes;
        g_ptr_array_add(total->inner, block);
        if (g_hash_table_add(
                carved, GSIZE_TO_POINTER(block_key(block->pool->number, block->outer->address))))
            total->carved += block->outer->bytes;
    }
    FOR_EACH(struct pool_total, total, inventory->pools) {
        g_ptr_array_sort(total->inner, largest_allocation_first);
        total->layout = &inventory->layout;
        if (inventory->pools->len > 1) {
            struct layout *own = g_new(struct layout, 1);
            *own = layout_measure(memory, inventory->where, total->pool, inventory->live);
            total->layout = own;
        }
    }
    g_array_sort(inventory->pools, most_held_first);
    inventory->wording = inventory->usage->framework ?: catalog_framework(memory->process->catalog);
    inventory->framework = inventory->wording;
    FOR_EACH(const struct pool_total, total, inventory->pools)
        if (inventory->framework == &generic_framework)
            inventory->framework = total->pool->framework;
}

/* Returns the idle segments that a flush has just left. Without a list of private pools, that shows
 * them to be one's. */
static uint64_t note_flush(struct inventory *inventory, const struct refusal *refusal) {
    if (!refusal || !refusal->pool || !refusal->pool->framework->flush_at)
        return 0;
    const struct pool_total *total = inventory_pool(inventory, refusal->pool);
    uint64_t idle = total ? total->layout->wholly_idle : 0;
    inventory->flush = refusal->pool->framework->flush_at(refusal, idle > 0);
    return inventory->flush == FLUSH_DONE && !inventory->layout.knows_private ? idle : 0;
}

struct inventory *inventory_new(const struct memory *memory, struct identifier *identifier,
                                int where) {
    const struct process *process = memory->process;
    struct inventory *inventory = g_new0(struct inventory, 1);
    inventory->where = where;
    inventory->card = catalog_card(process->catalog, where);
    inventory->usage = memory_usage_if_any(memory, where);
    inventory->listing = listing_of(process, inventory->usage);
    inventory->has_pool = inventory->usage->in_pools.peak > 0;
    inventory->is_under_wsl = catalog_fact(process->catalog, "wsl");
    inventory->may_spill = process_may_spill(process);
    inventory->contexts = cost_of_contexts(memory, where);
    inventory->live = g_ptr_array_new();

    struct allocation *block = NULL;
    for (size_t at = 0; (block = memory_next_block(memory, &at));)
        if (block->where == where)
            g_ptr_array_add(inventory->live, block);
    inventory->layout = layout_measure(memory, where, NULL, inventory->live);
    inventory->has_pool |= inventory->layout.unplaced_idle > 0;
    total_by_pool(inventory, memory);
    set_sleepers_apart(inventory, memory);

    uint64_t direct = 0;
    GHashTableIter backings;
    g_hash_table_iter_init(&backings, memory->backings);
    for (void *entry = NULL; g_hash_table_iter_next(&backings, NULL, &entry);) {
        struct allocation *allocation = &((struct backing *)entry)->allocation;
        if (allocation->where == where &&
            !g_hash_table_contains(inventory->layout.backings, entry)) {
            g_ptr_array_add(inventory->live, allocation);
            direct += allocation->managed ? 0 : allocation->bytes;
        }
    }
    g_ptr_array_sort(inventory->live, largest_allocation_first);

    FOR_EACH(const struct allocation, allocation, inventory->live)
        inventory->rounding +=
            bytes_less(allocation->bytes, wanted_bytes(process->catalog, allocation->site));
    const struct refusal *refusal = process_refusal_at(process, memory->last_offset);
    if (refusal && refusal->origin.device != where)
        refusal = NULL;
    inventory->ledger = make_ledger(inventory, direct, note_flush(inventory, refusal));
    inventory->is_kept_back = refusal && is_refused_with_room(refusal, inventory);
    static const GPtrArray nothing;
    const GPtrArray *totalled = identifier ? inventory->live : &nothing;
    inventory->asleep_lines =
        total_by_line(process->catalog, identifier ? inventory->asleep : &nothing);
    inventory->lines = total_by_line(process->catalog, totalled);
    inventory->libraries = total_by_library(process->catalog, totalled);
    inventory->census = census_take(identifier, totalled);
    return inventory;
}

void inventory_add_sources(struct inventory *inventory, struct catalog *catalog) {
    g_array_unref(inventory->lines);
    g_array_unref(inventory->libraries);
    inventory->lines = total_by_line(catalog, inventory->live);
    inventory->libraries = total_by_library(catalog, inventory->live);
}

void inventory_free(struct inventory *inventory) {
    FOR_EACH(struct pool_total, total, inventory->pools) {
        g_ptr_array_unref(total->inner);
        if (total->layout != &inventory->layout) {
            layout_clear((struct layout *)total->layout);
            g_free((struct layout *)total->layout);
        }
    }
    g_array_unref(inventory->pools);
    layout_clear(&inventory->layout);
    census_clear(&inventory->census);
    g_ptr_array_unref(inventory->live);
    g_ptr_array_unref(inventory->asleep);
    g_ptr_array_unref(inventory->parts);
    g_array_unref(inventory->asleep_lines);
    g_array_unref(inventory->lines);
    g_array_unref(inventory->libraries);
    g_free(inventory);
}
