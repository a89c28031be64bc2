#include "measure/full_pool.h"

#include "base/numbers.h"
#include "load/place.h"
#include "measure/round_fraction.h"

static bool has_died(const struct process *process) {
    const struct trace_header *header = &process->header;
    bool was_stopped =
        header->ending == ENDING_KILLED && signal_asks_to_stop((int)header->exit_status);
    return !process->running && !process_is_partial(process) && !was_stopped &&
           (trace_ended_badly(header) || header->ending == ENDING_NONE);
}

/* A framework whose blocks are in the trace would have said so, had it given up. */
static bool is_from_seen_pool(const struct catalog *catalog, uint32_t native_stack) {
    const struct pool *pool = NULL;
    for (unsigned i = 0; (pool = catalog_pool(catalog, i)); i++)
        if (pool->framework->allocator_binary &&
            catalog_stack_has_binary(catalog, native_stack, pool->framework->allocator_binary))
            return true;
    return false;
}

static const struct refusal *last_shrunk(const struct process *process, int device) {
    const struct refusal *last = process_settled_for_less(process);
    return last && last->origin.device == device &&
                   !is_from_seen_pool(process->catalog, last->driver_stack)
               ? last
               : NULL;
}

/* A program that dies may still free everything on its way out. */
static bool ended_near_its_peak(const struct timeline *held) {
    uint64_t slice_us = (held->end_us - held->start_us) / TIMELINE_POINTS + 1;
    size_t slices = MIN(TRACE_BLAME_WINDOW_US / slice_us + 2, TIMELINE_POINTS);
    for (size_t i = TIMELINE_POINTS - slices; i < TIMELINE_POINTS; i++)
        if (is_share(held->highest[i], held->peak, FULL_POOL_SHARE))
            return true;
    return false;
}

static struct memory *memory_until(const struct process *process, size_t offset) {
    struct memory *memory = memory_new(process, 0, 0);
    struct records records = records_of(process);
    struct trace_record record;
    while (records_next(&records, &record) && record.offset <= offset)
        memory_apply(memory, &record);
    return memory;
}

static bool is_unseen(const struct process *process, const struct allocation *allocation) {
    return !allocation->pool && !allocation->managed &&
           !is_from_seen_pool(process->catalog, allocation->site.native_stack);
}

/* A pool that grows takes all its parts through one library. */
static uint64_t held_by_maker_of(const struct process *process, const struct inventory *device,
                                 uint32_t native_stack) {
    struct catalog *catalog = process->catalog;
    const char *maker = library_in(catalog_native_stack(catalog, native_stack));
    uint64_t held = 0;
    FOR_EACH(const struct allocation, allocation, device->live)
        if (is_unseen(process, allocation) &&
            g_strcmp0(library_in(catalog_native_stack(catalog, allocation->site.native_stack)),
                      maker) == 0)
            held += allocation->bytes;
    return held;
}

/* 0 if its framework sets none. */
static uint64_t cap_of(const struct process *process, const struct allocation *largest) {
    FOR_EACH(const struct framework, framework, frameworks) {
        bool is_its = framework->cap && framework->allocator_binary &&
                      catalog_stack_has_binary(process->catalog, largest->site.native_stack,
                                               framework->allocator_binary);
        uint64_t cap = is_its ? framework->cap(process, largest->where) : 0;
        if (cap)
            return cap;
    }
    return 0;
}

/* Such a block is a whole pool, which would never ask the driver for more. */
static bool was_sized_by_card(const struct allocation *block, uint64_t capacity,
                              uint64_t most_on_card) {
    uint64_t bytes = block->bytes;
    return block->api != API_MEM_CREATE && /* pages are mapped by what means to grow */
           capacity && is_share(bytes, capacity, ANONYMOUS_BLOCK_SHARE) &&
           (is_round_fraction(bytes, capacity) || is_round_fraction(bytes, most_on_card) ||
            is_share(bytes, most_on_card, FULL_POOL_SHARE));
}

static struct full_pool measure(const struct process *process, const struct inventory *device,
                                const struct refusal *shrunk) {
    const struct allocation *largest = NULL;
    uint64_t direct = 0, capacity = device->card->capacity;
    FOR_EACH(const struct allocation, allocation, device->live)
        if (is_unseen(process, allocation)) {
            largest = largest ?: allocation;
            direct += allocation->bytes;
        }
    if (!largest)
        return (struct full_pool){0};
    uint64_t most_on_card =
        device->ledger.free == UNKNOWN_BYTES ? capacity : direct + device->ledger.free;
    uint64_t held = held_by_maker_of(process, device, largest->site.native_stack);
    uint64_t cap = cap_of(process, largest);
    struct full_pool pool = {process, device->where, held, cap, largest->site, shrunk};
    if (cap && is_share(held, cap, FULL_POOL_SHARE))
        pool.limit = MAX(cap, held); /* its parts may be rounded up */
    else if (!cap && was_sized_by_card(largest, capacity, most_on_card))
        pool.held = pool.limit = largest->bytes;
    else if (shrunk)
        pool.limit = bytes_less(most_on_card, direct - held);
    else
        return (struct full_pool){0};
    return pool;
}

static struct full_pool measure_at_peak(const struct process *process,
                                        const struct inventory *at_end) {
    const struct refusal *shrunk = last_shrunk(process, at_end->where);
    const struct timeline *held = &at_end->usage->held;
    bool has_unseen_pool =
        !at_end->has_pool ||
        is_share(at_end->ledger.libraries, at_end->card->capacity, FRAMEWORK_BLOCK_SHARE);
    if (!held->peak_offset || !(shrunk || (has_unseen_pool && ended_near_its_peak(held))))
        return (struct full_pool){0};
    struct memory *memory = memory_until(process, held->peak_offset);
    struct inventory *device = inventory_new(memory, NULL, at_end->where);
    struct full_pool pool = measure(process, device, shrunk);
    inventory_free(device);
    memory_free(memory);
    return pool;
}

struct full_pool full_pool_in(const struct scene *scene) {
    struct full_pool found = {0};
    if (scene->kind != AT_END || scene->run->failures->len || scene->broken || scene->killed)
        return found;
    FOR_EACH(const struct process_state, state, scene->states)
        FOR_EACH(const struct inventory, device, state->devices)
            if (!found.process && has_died(state->process))
                found = measure_at_peak(state->process, device);
    return found;
}
