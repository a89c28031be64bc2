#include "model/refusals.h"

#include "model/place.h"
#include "model/process.h"

struct thread {
    struct trace_call call;
    struct refusal *open;
    GPtrArray *since_last_block; /* PyTorch may yet turn out to have been behind these */
};

struct refusal_tracker {
    struct process *process;
    GHashTable *threads;
    GPtrArray *refusals;
    GHashTable *superseded;
};

const char *driver_api_name(enum trace_api api) {
    static const char *const names[] = {
        [API_MEM_ALLOC] = "cuMemAlloc",
        [API_MEM_FREE] = "cuMemFree",
        [API_MEM_ALLOC_HOST] = "cuMemAllocHost",
        [API_MEM_HOST_ALLOC] = "cuMemHostAlloc",
        [API_MEM_FREE_HOST] = "cuMemFreeHost",
        [API_MEM_CREATE] = "cuMemCreate",
        [API_MEM_RELEASE] = "cuMemRelease",
        [API_MEM_RETAIN] = "cuMemRetainAllocationHandle",
        [API_MEM_MAP] = "cuMemMap",
        [API_MEM_UNMAP] = "cuMemUnmap",
        [API_MEM_SET_ACCESS] = "cuMemSetAccess",
        [API_MEM_ADDRESS_RESERVE] = "cuMemAddressReserve",
        [API_MEM_ADDRESS_FREE] = "cuMemAddressFree",
    };
    return api > 0 && api < G_N_ELEMENTS(names) ? names[api] : "a driver call";
}

const char *refusal_api_name(const struct refusal *refusal) {
    if (refusal->driver_refusals == 0)
        return NULL;
    const GArray *stack = catalog_native_stack(refusal->process->catalog, refusal->driver_stack);
    return runtime_function_in(stack) ?: driver_api_name(refusal->api);
}

static void thread_free(void *thread) {
    g_ptr_array_unref(((struct thread *)thread)->since_last_block);
    g_free(thread);
}

struct refusal_tracker *refusal_tracker_new(struct process *process) {
    struct refusal_tracker *tracker = g_new(struct refusal_tracker, 1);
    *tracker =
        (struct refusal_tracker){process, g_hash_table_new_full(NULL, NULL, NULL, thread_free),
                                 g_ptr_array_new(), g_hash_table_new(NULL, NULL)};
    return tracker;
}

static struct thread *thread_of(struct refusal_tracker *tracker, uint32_t id) {
    struct thread *thread = g_hash_table_lookup(tracker->threads, GUINT_TO_POINTER(id));
    if (!thread) {
        thread = g_new0(struct thread, 1);
        thread->since_last_block = g_ptr_array_new();
        g_hash_table_insert(tracker->threads, GUINT_TO_POINTER(id), thread);
    }
    return thread;
}

static struct refusal *open_refusal(struct refusal_tracker *tracker, struct thread *thread,
                                    const struct trace_record *record) {
    struct refusal *refusal = g_new0(struct refusal, 1);
    refusal->process = tracker->process;
    refusal->offset = record->offset;
    refusal->time_us = record->time_us;
    refusal->origin = catalog_origin(tracker->process->catalog, record->origin);
    g_ptr_array_add(tracker->refusals, refusal);
    thread->open = refusal;
    return refusal;
}

static void see_driver_refusal(struct refusal_tracker *tracker, struct thread *thread,
                               const struct trace_record *record) {
    struct refusal *earlier = thread->open;
    struct refusal *refusal = open_refusal(tracker, thread, record);
    refusal->memory = thread->call.memory;
    refusal->bytes = thread->call.bytes;
    refusal->site = thread->call.site;
    refusal->api = thread->call.api;
    refusal->driver_stack = thread->call.site.native_stack;
    refusal->driver_refusals = 1;
    bool is_retry = earlier && !earlier->from_pool && earlier->api == refusal->api &&
                    earlier->bytes == refusal->bytes &&
                    earlier->origin.device == refusal->origin.device;
    if (is_retry) {
        refusal->driver_refusals += earlier->driver_refusals;
        earlier->driver_refusals = 0;
        g_hash_table_add(tracker->superseded, earlier);
    }
    g_ptr_array_add(thread->since_last_block, refusal);
}

/* The driver saw segments, or pieces of one, and perhaps granted some. The request is PyTorch's. */
static void see_pool_oom(struct refusal_tracker *tracker, struct thread *thread,
                         const struct trace_record *record) {
    struct refusal *refusal = open_refusal(tracker, thread, record);
    refusal->memory = MEMORY_DEVICE;
    refusal->bytes = record->pool_oom.bytes;
    refusal->site = record->pool_oom.site;
    refusal->from_pool = true;
    refusal->pool_allocated = record->pool_oom.allocated;
    refusal->pool_reserved = record->pool_oom.reserved;
    for (guint i = 0; i < thread->since_last_block->len; i++) {
        struct refusal *attempt = thread->since_last_block->pdata[i];
        if (attempt->memory == MEMORY_PINNED || refusal_is_failure(attempt) ||
            attempt->site.python_stack != refusal->site.python_stack)
            continue;
        refusal->driver_refusals += attempt->driver_refusals;
        refusal->api = attempt->api;
        refusal->driver_stack = attempt->driver_stack;
        if (attempt->memory == MEMORY_ADDRESSES)
            refusal->memory = MEMORY_ADDRESSES;
        g_hash_table_add(tracker->superseded, attempt);
    }
    g_ptr_array_set_size(thread->since_last_block, 0);
}

static void see_outcome(struct thread *thread, const struct trace_record *record) {
    struct refusal *refusal = g_steal_pointer(&thread->open);
    if (!refusal)
        return;
    refusal->outcome = record->outcome.kind == OUTCOME_RAISED ? REFUSAL_RAISED : REFUSAL_RECOVERED;
    if (!refusal->site.python_stack)
        refusal->site.python_stack = record->outcome.python_stack;
}

void refusal_tracker_see(struct refusal_tracker *tracker, const struct trace_record *record) {
    struct process *process = tracker->process;
    if (record->type == RECORD_OUTCOME)
        see_outcome(thread_of(tracker, record->outcome.thread), record);
    if (!record->origin || record->type == RECORD_BLOCK_FREE)
        return;
    struct thread *thread =
        thread_of(tracker, catalog_origin(process->catalog, record->origin).thread);
    if (record->type == RECORD_CALL) {
        thread->call = record->call;
    } else if (record->type == RECORD_BLOCK) {
        g_ptr_array_set_size(thread->since_last_block, 0);
    } else if (record->type == RECORD_POOL_OOM) {
        see_pool_oom(tracker, thread, record);
    } else if (record->type == RECORD_RETURN && thread->call.memory != MEMORY_NONE) {
        if (record->result.status == TRACE_STATUS_OUT_OF_MEMORY) {
            see_driver_refusal(tracker, thread, record);
        } else if (record->result.status && !process->other_error.status) {
            process->other_error.status = record->result.status;
            process->other_error.api = thread->call.api;
        }
    }
}

static void judge_by_ending(const struct process *process, struct refusal *refusal) {
    const struct trace_header *header = &process->start.header;
    /* What a cut or stopped trace lost may have been the recovery. */
    if (process->problem != TRACE_SOUND || header->stop_errno || process->running)
        return;
    if (trace_ended_badly(header) && trace_within_blame_window(refusal->time_us, header->ended_us))
        refusal->outcome = REFUSAL_FATAL;
    else if (header->ending == ENDING_NONE &&
             trace_within_blame_window(refusal->time_us, process->last_us))
        refusal->outcome = REFUSAL_LAST;
}

void refusal_tracker_finish(struct refusal_tracker *tracker) {
    for (guint i = 0; i < tracker->refusals->len; i++) {
        struct refusal *refusal = tracker->refusals->pdata[i];
        if (g_hash_table_contains(tracker->superseded, refusal)) {
            g_free(refusal);
            continue;
        }
        if (thread_of(tracker, refusal->origin.thread)->open == refusal)
            judge_by_ending(tracker->process, refusal);
        g_ptr_array_add(tracker->process->refusals, refusal);
    }
    g_hash_table_unref(tracker->threads);
    g_hash_table_unref(tracker->superseded);
    g_ptr_array_unref(tracker->refusals);
    g_free(tracker);
}
