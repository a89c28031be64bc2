/* A release takes effect when it returns. By then another thread may have been given the same
 * address or handle, so a new owner evicts the old, and a release spares what is newer than it. */
#include "model/memory.h"

static int by_address(const void *left, const void *right, void *unused) {
    const struct range *a = left, *b = right;
    return (a->address > b->address) - (a->address < b->address);
}

static int towards_overlap(const void *candidate, const void *wanted) {
    const struct range *node = candidate, *span = wanted;
    if (span->address < node->address)
        return node->address - span->address < span->bytes ? 0 : -1;
    return span->address == node->address || span->address - node->address < node->bytes ? 0 : 1;
}

static struct range *find_overlap(GTree *ranges, uint64_t address, uint64_t bytes) {
    return g_tree_search(ranges, towards_overlap,
                         &(struct range){.address = address, .bytes = bytes});
}

static struct usage *usage_of(struct memory *memory, int where) {
    struct usage *usage = g_hash_table_lookup(memory->usages, GINT_TO_POINTER(where));
    if (!usage) {
        usage = g_new0(struct usage, 1);
        usage->held = (struct timeline){.start_us = memory->start_us, .end_us = memory->end_us};
        usage->tensors = usage->held;
        g_hash_table_insert(memory->usages, GINT_TO_POINTER(where), usage);
    }
    return usage;
}

static void change(struct timeline *timeline, uint64_t by, const struct trace_record *record) {
    timeline_set(timeline, timeline->now + by, record->time_us, record->offset);
}

static struct backing *add_backing(struct memory *memory, struct allocation allocation,
                                   const struct trace_record *record) {
    struct backing *backing = g_new0(struct backing, 1);
    backing->allocation = allocation;
    backing->offset = record->offset;
    usage_of(memory, allocation.where)->owned += allocation.bytes;
    g_hash_table_add(memory->backings, backing);
    return backing;
}

static void drop_if_unused(struct memory *memory, struct backing *backing,
                           const struct trace_record *record) {
    if (backing->handle_references || backing->ranges)
        return;
    struct usage *usage = usage_of(memory, backing->allocation.where);
    usage->owned -= backing->allocation.bytes;
    if (backing->was_mapped)
        change(&usage->held, -backing->allocation.bytes, record);
    g_hash_table_remove(memory->backings, backing);
}

static void remove_ranges(struct memory *memory, GTree *ranges, uint64_t address, uint64_t bytes,
                          size_t older_than, const struct trace_record *record) {
    g_autoptr(GPtrArray) spared = g_ptr_array_new();
    for (struct range *range = NULL; (range = find_overlap(ranges, address, bytes));) {
        g_tree_steal(ranges, range);
        if (range->offset >= older_than) {
            g_ptr_array_add(spared, range);
            continue;
        }
        if (range->backing) {
            if (--range->backing->ranges == 0)
                range->backing->allocation.address = 0;
            drop_if_unused(memory, range->backing, record);
        }
        g_free(range);
    }
    for (guint i = 0; i < spared->len; i++)
        g_tree_insert(ranges, spared->pdata[i], spared->pdata[i]);
}

static void add_range(struct memory *memory, GTree *ranges, uint64_t address, uint64_t bytes,
                      struct backing *backing, const struct trace_record *record) {
    if (backing)
        backing->ranges++;
    remove_ranges(memory, ranges, address, bytes, record->offset, record);
    struct range *range = g_new(struct range, 1);
    *range = (struct range){address, bytes, record->offset, backing, false, TRACE_NO_STREAM};
    g_tree_insert(ranges, range, range);
    if (!backing)
        return;
    backing->allocation.address = address;
    if (!backing->was_mapped)
        change(&usage_of(memory, backing->allocation.where)->held, backing->allocation.bytes,
               record);
    backing->was_mapped = true;
}

static void release_handle(struct memory *memory, uint64_t handle, size_t older_than,
                           const struct trace_record *record) {
    struct backing *backing = g_hash_table_lookup(memory->handles, GSIZE_TO_POINTER(handle));
    if (!backing || backing->offset >= older_than)
        return;
    if (--backing->handle_references == 0)
        g_hash_table_remove(memory->handles, GSIZE_TO_POINTER(handle));
    drop_if_unused(memory, backing, record);
}

static void create_handle(struct memory *memory, struct allocation allocation,
                          const struct trace_record *record) {
    void *handle = GSIZE_TO_POINTER(record->result.output);
    while (g_hash_table_contains(memory->handles, handle))
        release_handle(memory, record->result.output, record->offset, record);
    struct backing *backing = add_backing(memory, allocation, record);
    backing->is_vmm = true;
    backing->handle = record->result.output;
    backing->handle_references = 1;
    g_hash_table_insert(memory->handles, handle, backing);
}

static void retain_handle(struct memory *memory, uint64_t address) {
    struct range *range = find_overlap(memory->ranges, address, 1);
    if (!range || !range->backing->is_vmm)
        return;
    void *handle = GSIZE_TO_POINTER(range->backing->handle);
    if (!g_hash_table_contains(memory->handles, handle))
        g_hash_table_insert(memory->handles, handle, range->backing);
    if (g_hash_table_lookup(memory->handles, handle) == range->backing)
        range->backing->handle_references++;
}

static void apply_success(struct memory *memory, const struct pending_call *pending,
                          struct trace_origin origin, const struct trace_record *record) {
    const struct trace_call *call = &pending->call;
    uint64_t output = record->result.output;
    struct allocation allocation = {.bytes = call->bytes,
                                    .where =
                                        call->memory == MEMORY_PINNED ? ON_HOST : origin.device,
                                    .thread = origin.thread,
                                    .stream = origin.stream,
                                    .time_us = record->time_us,
                                    .site = call->site};
    struct backing *backing = NULL;
    switch (call->api) {
    case API_MEM_ALLOC:
    case API_MEM_ALLOC_HOST:
    case API_MEM_HOST_ALLOC:
        if (call->bytes)
            add_range(memory, memory->ranges, output, call->bytes,
                      add_backing(memory, allocation, record), record);
        break;
    case API_MEM_FREE:
    case API_MEM_FREE_HOST:
    case API_MEM_UNMAP:
        remove_ranges(memory, memory->ranges, call->address, call->bytes, pending->offset, record);
        break;
    case API_MEM_CREATE:
        create_handle(memory, allocation, record);
        break;
    case API_MEM_RELEASE:
        release_handle(memory, call->handle, pending->offset, record);
        break;
    case API_MEM_RETAIN:
        retain_handle(memory, call->address);
        break;
    case API_MEM_MAP: /* an unknown handle was imported: the memory is another process's */
        backing = g_hash_table_lookup(memory->handles, GSIZE_TO_POINTER(call->handle));
        if (backing)
            add_range(memory, memory->ranges, call->address, call->bytes, backing, record);
        break;
    case API_MEM_ADDRESS_RESERVE:
        add_range(memory, memory->reservations, output, call->bytes, NULL, record);
        break;
    case API_MEM_ADDRESS_FREE:
        remove_ranges(memory, memory->reservations, call->address, call->bytes, pending->offset,
                      record);
        break;
    default:
        break;
    }
}

struct range *memory_pool_marker(const struct memory *memory, struct range *range) {
    struct range *reservation =
        range->backing->is_vmm ? find_overlap(memory->reservations, range->address, 1) : NULL;
    return reservation ?: range;
}

static void remove_block(struct memory *memory, const struct trace_record *record) {
    void *address = GSIZE_TO_POINTER(record->block.address);
    const struct allocation *block = g_hash_table_lookup(memory->blocks, address);
    if (!block)
        return;
    change(&usage_of(memory, block->where)->tensors, -block->bytes, record);
    g_hash_table_remove(memory->blocks, address);
}

static void add_block(struct memory *memory, struct trace_origin origin,
                      const struct trace_record *record) {
    remove_block(memory, record);
    struct allocation *block = g_new(struct allocation, 1);
    *block = (struct allocation){
        record->block.address, record->block.bytes, origin.device,      origin.thread,
        origin.stream,         record->time_us,     record->block.site, true};
    g_hash_table_insert(memory->blocks, GSIZE_TO_POINTER(block->address), block);
    change(&usage_of(memory, block->where)->tensors, block->bytes, record);

    struct range *range = find_overlap(memory->ranges, block->address, 1);
    struct range *marker = range ? memory_pool_marker(memory, range) : NULL;
    if (marker && !marker->holds_blocks) {
        marker->holds_blocks = true;
        marker->stream = origin.stream;
    }
}

static void apply(struct memory *memory, struct trace_origin origin,
                  const struct trace_record *record) {
    void *thread = GUINT_TO_POINTER(origin.thread);
    if (record->type == RECORD_BLOCK) {
        add_block(memory, origin, record);
    } else if (record->type == RECORD_BLOCK_FREE) {
        remove_block(memory, record);
    } else if (record->type == RECORD_CALL) {
        struct pending_call *pending = g_new(struct pending_call, 1);
        *pending = (struct pending_call){record->call, record->offset};
        g_hash_table_insert(memory->in_flight, thread, pending);
    } else if (record->type == RECORD_RETURN) {
        const struct pending_call *pending = g_hash_table_lookup(memory->in_flight, thread);
        if (pending && record->result.status == 0)
            apply_success(memory, pending, origin, record);
        g_hash_table_remove(memory->in_flight, thread);
    } else if (record->type == RECORD_DEVICE) {
        usage_of(memory, record->device.ordinal);
    } else if (record->type == RECORD_FREE_MEMORY) {
        struct usage *usage = usage_of(memory, record->free_memory.ordinal);
        usage->sampled = true;
        usage->sample_free = record->free_memory.bytes;
        usage->sample_owned = usage->owned;
        usage->sample_us = record->time_us;
    }
}

static void complete_timelines(void *where, void *value, void *unused) {
    struct usage *usage = value;
    timeline_set(&usage->held, usage->held.now, usage->held.end_us, 0);
    timeline_set(&usage->tensors, usage->tensors.now, usage->tensors.end_us, 0);
}

static GHashTable *owning_table(void) { return g_hash_table_new_full(NULL, NULL, NULL, g_free); }

struct memory *memory_replay(const struct process *process, size_t last_offset, uint64_t end_us) {
    struct memory *memory = g_new(struct memory, 1);
    *memory = (struct memory){.blocks = owning_table(),
                              .backings = owning_table(),
                              .handles = g_hash_table_new(NULL, NULL),
                              .ranges = g_tree_new_full(by_address, NULL, NULL, g_free),
                              .reservations = g_tree_new_full(by_address, NULL, NULL, g_free),
                              .usages = owning_table(),
                              .in_flight = owning_table(),
                              .start_us = MIN(process->first_us, end_us),
                              .end_us = end_us};
    usage_of(memory, ON_HOST);
    struct trace_reader reader = process->start;
    struct trace_record record;
    while (trace_reader_next(&reader, &record) && record.offset <= last_offset &&
           record.time_us <= end_us)
        apply(memory, catalog_origin(process->catalog, record.origin), &record);
    g_hash_table_foreach(memory->usages, complete_timelines, NULL);
    return memory;
}

void memory_free(struct memory *memory) {
    g_hash_table_unref(memory->blocks);
    g_hash_table_unref(memory->backings);
    g_hash_table_unref(memory->handles);
    g_tree_unref(memory->ranges);
    g_tree_unref(memory->reservations);
    g_hash_table_unref(memory->usages);
    g_hash_table_unref(memory->in_flight);
    g_free(memory);
}
