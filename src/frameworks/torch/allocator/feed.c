#include "frameworks/torch/allocator/feed.h"

#include "frameworks/torch/allocator/cache.h"
#include "frameworks/torch/allocator/environment.h"

void feed_open(struct feed *feed, const struct process *process, int device,
               const struct refusal *failure) {
    *feed = (struct feed){
        .failure = failure,
        .device = device,
        .capacity = MIN(catalog_card(process->catalog, device)->capacity, ANY_SIZE) ?: ANY_SIZE,
        .memory = memory_new(process, 0, 0),
        .released_lanes = {g_hash_table_new(NULL, NULL), g_hash_table_new(NULL, NULL)},
        .records = records_of(process),
        .may_spill = process_may_spill(process),
        .has_private_pools = has_private_pools(process),
        .custom_segments = g_hash_table_new(NULL, NULL),
        .growing_threads = g_hash_table_new(NULL, NULL)};
    while (!is_torch_pool(catalog_pool(process->catalog, feed->pool_number)))
        feed->pool_number++;
    feed->usage = memory_usage(feed->memory, device);
    if (failure)
        memory_will_end_at(feed->memory, failure->offset);
}

void feed_close(struct feed *feed) {
    memory_free(feed->memory);
    g_hash_table_unref(feed->released_lanes[0]);
    g_hash_table_unref(feed->released_lanes[1]);
    g_hash_table_unref(feed->growing_threads);
    g_hash_table_unref(feed->custom_segments);
}

/* Pieces that were never mapped belong to a request that is still being made. */
static uint64_t footprint(const struct feed *feed) {
    const struct usage *usage = feed->usage;
    return MIN(usage_footprint(usage) - usage->owned + usage->held.now, ANY_SIZE);
}

static inline bool emit(struct feed *feed, struct step *step, enum step_kind kind,
                        uint64_t time_us) {
    step->kind = kind;
    step->time_us = time_us;
    step->released = feed->released && !(step->retried && feed->released_on_refusal);
    step->reserved_before = feed->last_reserved;
    step->reserved = feed->last_reserved = feed->reserved;
    step->reserved_least = bytes_less(feed->reserved, feed->mapped_since);
    feed->released = false;
    if (kind == STEP_FREED)
        return true;
    feed->has_grown = false;
    step->custom = feed->custom;
    step->libraries = bytes_less(footprint(feed), feed->reserved);
    /* What the driver has granted was free, whatever an older sample says. */
    uint64_t left = bytes_less(feed->capacity, footprint(feed));
    step->others = step->retried ? feed->refusal.others : feed->others;
    if (feed->fixed_others)
        step->others = feed->fixed_others;
    else if (!feed->spilled)
        step->others = MIN(step->others, left);
    else if (!left)
        step->others = feed->others;
    return true;
}

/* The first block in new memory shows that the memory is the pool's. */
static void claim(struct feed *feed, struct step *step, uint64_t stream, size_t offset) {
    struct range *range = ranges_overlapping(feed->memory->ranges, step->address, 1);
    struct range *marker = range ? memory_pool_marker(feed->memory, range) : NULL;
    step->in_expandable = marker != range;
    if (!marker || marker->first_block)
        return;
    marker->first_block = offset;
    marker->stream = stream;
    for (uint64_t end = range->address;
         range && range->address == end && memory_pool_marker(feed->memory, range) == marker;
         range = ranges_overlapping(feed->memory->ranges, end, 1)) {
        feed->reserved += range->bytes;
        feed->mapped_since += range->bytes;
        if (end + range->bytes <= end)
            break;
        end += range->bytes;
    }
}

/* A refused request has no address to show its pool. But PyTorch tries only once during a graph's
 * capture, and the stream's last block then shows whose. */
static const struct private_pool *pool_asked(struct feed *feed, const struct step *step,
                                             uint64_t stream) {
    if (!step->address) {
        /* Idle segments are unknown, as no blocks are followed. Only under a cap do they tell. */
        bool is_captured =
            feed->ended &&
            torch_flush_at(feed->failure, !torch_is_capped_at(feed->failure)) == FLUSH_SKIPPED;
        return is_captured && stream == feed->last_block.stream ? feed->last_block.pool : NULL;
    }
    const struct range *marker = memory_home_of(feed->memory, step->address)->marker;
    feed->last_block.stream = stream;
    feed->last_block.pool = marker ? private_pool_of(feed->memory->process, marker) : NULL;
    return feed->last_block.pool;
}

/* A custom allocator maps its own segments, and may put them to sleep. No setting is taken to
 * change them, so they are replayed as a library's memory, and their blocks are passed over. */
static bool is_in_custom_segment(struct feed *feed, uint64_t address) {
    if (!g_tree_nnodes(feed->memory->reserved_ranges))
        return false;
    const struct range *reserved_range =
        ranges_overlapping(feed->memory->reserved_ranges, address, 1);
    if (!reserved_range || reserved_range->first_block || !is_mapped_segment(reserved_range))
        return false;
    if (g_hash_table_add(feed->custom_segments, GSIZE_TO_POINTER(reserved_range->offset)))
        feed->custom += MIN(reserved_range->bytes, ANY_SIZE);
    return true;
}

static void see_addresses_freed(struct feed *feed, uint64_t address) {
    const struct range *reserved_range =
        ranges_overlapping(feed->memory->reserved_ranges, address, 1);
    if (reserved_range &&
        g_hash_table_remove(feed->custom_segments, GSIZE_TO_POINTER(reserved_range->offset)))
        feed->custom -= MIN(reserved_range->bytes, ANY_SIZE);
}

static bool emit_request(struct feed *feed, struct step *step, struct trace_origin origin,
                         const struct trace_record *record) {
    bool granted = record->type == RECORD_BLOCK;
    if (granted && is_in_custom_segment(feed, record->block.address))
        return false;
    step->offset = record->offset;
    step->address = granted ? record->block.address : 0;
    step->bytes = MIN(granted ? record->block.bytes : record->pool_oom.bytes, ANY_SIZE);
    step->site = granted ? record->block.site : record->pool_oom.site;
    const struct private_pool *pool =
        feed->has_private_pools ? pool_asked(feed, step, origin.stream) : NULL;
    step->lane = lane_of(origin.stream, pool);
    step->is_private = pool;
    if (g_hash_table_size(feed->growing_threads) &&
        g_hash_table_remove(feed->growing_threads, GUINT_TO_POINTER(origin.thread)) && granted)
        claim(feed, step, origin.stream, record->offset);
    step->grew = feed->mapped_since > 0;
    if (feed->refusal.happened && feed->refusal.thread == origin.thread) {
        step->retried = feed->refusal.python_stack == step->site.python_stack;
        feed->refusal.happened = false;
    }
    emit(feed, step, granted ? STEP_GRANTED : STEP_REFUSED, record->time_us);
    feed->mapped_since = 0;
    return true;
}

static void see_refusal(struct feed *feed, const struct trace_call *call, uint32_t thread) {
    uint64_t spare = bytes_less(feed->capacity + 1, feed->others + usage_footprint(feed->usage) +
                                                        MIN(call->bytes, ANY_SIZE));
    bool has_room = spare > driver_slack(feed->capacity) + 1;
    feed->refused_with_room |= has_room && !feed->spilled;
    feed->keeps_back |= spare > driver_rounding(call->bytes) && !has_room && !feed->spilled;
    feed->refusal.happened = true;
    feed->refusal.thread = thread;
    feed->refusal.python_stack = call->site.python_stack;
    feed->refusal.others = feed->others + (has_room ? 0 : round_up(spare, SMALL_SEGMENT));
}

static void see_release(struct feed *feed, const struct trace_call *call) {
    uint64_t address = call->address;
    do {
        struct range *range = ranges_overlapping(feed->memory->ranges, address, 1);
        if (!range || range->address != address || address + range->bytes <= address)
            return;
        const struct range *marker = memory_pool_marker(feed->memory, range);
        if (!marker->first_block)
            return;
        if (!feed->released)
            feed->released_on_refusal = feed->refusal.happened;
        feed->released = feed->lists_streams = true;
        feed->reserved = bytes_less(feed->reserved, range->bytes);
        feed->mapped_since = 0;
        g_hash_table_add(feed->released_lanes[range->bytes == SMALL_SEGMENT],
                         GSIZE_TO_POINTER(lane_of(marker->stream,
                                                  private_pool_of(feed->memory->process, marker))));
        address += range->bytes;
    } while (address - call->address < call->bytes);
}

/* A spill begins where the card's free memory ends. */
static uint64_t most_on_card(const struct feed *feed) {
    return feed->may_spill && feed->usage->most_room ? MIN(feed->usage->most_room, feed->capacity)
                                                     : feed->capacity;
}

static void see_growth(struct feed *feed, const struct trace_call *call, uint32_t thread) {
    struct range *mapping = call->api == API_MEM_MAP
                                ? ranges_overlapping(feed->memory->ranges, call->address, 1)
                                : NULL;
    if (mapping && mapping->backing->allocation.where == feed->device &&
        memory_pool_marker(feed->memory, mapping)->first_block) {
        feed->reserved += mapping->bytes;
        feed->mapped_since += mapping->bytes;
    } else {
        feed->has_grown = true;
    }
    g_hash_table_add(feed->growing_threads, GUINT_TO_POINTER(thread));
    feed->spilled |= footprint(feed) > most_on_card(feed);
}

static bool releases(enum trace_api api) {
    return api == API_MEM_FREE || api == API_MEM_UNMAP || api == API_MEM_FREE_ASYNC ||
           api == API_ARRAY_DESTROY || api == API_CONTEXT_DESTROY;
}

/* Memory that no block has claimed by the next step or release is a library's. */
static bool see_return(struct feed *feed, struct step *step, struct trace_origin origin,
                       const struct trace_record *record) {
    const struct pending_call *pending =
        g_hash_table_lookup(feed->memory->in_flight, GUINT_TO_POINTER(origin.thread));
    struct trace_call call = pending ? pending->call : (struct trace_call){0};
    bool emitted = false;
    if (record->result.status == 0 && releases(call.api)) {
        emitted = feed->has_grown && emit(feed, step, STEP_OUTSIDE, record->time_us);
        see_release(feed, &call);
    } else if (record->result.status == 0 && call.api == API_MEM_ADDRESS_FREE) {
        see_addresses_freed(feed, call.address);
    } else if (record->result.status == TRACE_STATUS_OUT_OF_MEMORY &&
               call.memory == MEMORY_DEVICE && origin.device == feed->device) {
        see_refusal(feed, &call, origin.thread);
    }
    uint64_t before = footprint(feed);
    memory_apply(feed->memory, record);
    if (footprint(feed) > before)
        see_growth(feed, &call, origin.thread);
    return emitted;
}

static void see_sample(struct feed *feed) {
    const struct usage *usage = feed->usage;
    /* A card that has spilled into system RAM shows no free memory, whatever others hold. */
    if (usage->sample_free || !(feed->spilled || usage->sample_footprint > most_on_card(feed)))
        feed->others =
            bytes_less(bytes_less(feed->capacity, usage->sample_free), usage->sample_footprint);
}

static bool see(struct feed *feed, struct step *step, const struct trace_record *record) {
    struct trace_origin origin = catalog_origin(feed->memory->process->catalog, record->origin);
    bool is_fed = origin.device == feed->device && origin.pool == feed->pool_number;
    switch (record->type) {
    case RECORD_BLOCK:
    case RECORD_POOL_OOM:
        return is_fed && emit_request(feed, step, origin, record);
    case RECORD_BLOCK_FREE:
        step->address = is_fed ? record->block.address : 0;
        return step->address && emit(feed, step, STEP_FREED, record->time_us);
    case RECORD_RETURN:
        return see_return(feed, step, origin, record);
    default:
        memory_apply(feed->memory, record);
        if (record->type == RECORD_FREE_MEMORY && record->free_memory.ordinal == feed->device)
            see_sample(feed);
        return false;
    }
}

/* What emit may leave alone. To clear the whole step takes as long as to decode its record. */
static void reset(struct step *step) {
    step->is_failure = step->is_private = step->grew = step->in_expandable = step->retried = false;
    step->address = step->bytes = step->lane = step->libraries = step->custom = step->others = 0;
    step->site = (struct trace_site){0};
}

/* The allocator failed before it reported the request, so the driver's refusal stands for it. */
static bool emit_unreported_failure(struct feed *feed, struct step *step) {
    const struct refusal *failure = feed->failure;
    struct trace_record record = {.type = RECORD_POOL_OOM,
                                  .time_us = failure->time_us,
                                  .offset = failure->offset,
                                  .pool_oom = {.bytes = failure->bytes, .site = failure->site}};
    step->is_failure = true;
    return emit_request(feed, step, failure->origin, &record);
}

bool feed_next(struct feed *feed, struct step *step) {
    if (feed->ended)
        return false;
    if (feed->lists_streams && !feed->released) {
        g_hash_table_remove_all(feed->released_lanes[0]);
        g_hash_table_remove_all(feed->released_lanes[1]);
        feed->lists_streams = false;
    }
    reset(step);
    struct trace_record record;
    while (!feed->ended && records_next(&feed->records, &record)) {
        feed->ended = feed->failure && record.offset >= feed->failure->offset;
        if (see(feed, step, &record)) {
            step->is_failure = feed->ended && step->kind == STEP_REFUSED;
            return true;
        }
    }
    feed->ended = true;
    if (feed->failure && is_torch_pool(feed->failure->pool) && !feed->failure->has_totals)
        return emit_unreported_failure(feed, step);
    step->retried = feed->failure && feed->refusal.happened;
    feed->released_on_refusal = false;
    emit(feed, step, STEP_OUTSIDE, records_time_us(&feed->records));
    if (feed->failure) { /* not PyTorch's, so the pieces that it was granted count */
        step->is_failure = true;
        step->libraries = bytes_less(MIN(usage_footprint(feed->usage), ANY_SIZE), feed->reserved);
    }
    return true;
}
