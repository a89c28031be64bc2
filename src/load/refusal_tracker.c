#include "load/refusal_tracker.h"

#include "base/numbers.h"
#include "trace/api_names.h"

#include <signal.h>
#include <string.h>
#include <sys/param.h>

struct thread {
    struct unreturned_call last;
    bool has_returned;
    uint64_t block_stream; /* of its last block */
    size_t pieces_offset;  /* of the first of the cuMemCreate calls that one place is making */
    struct trace_site pieces_site;
    struct refusal *open, *raised;
    GPtrArray *since_last_block; /* a pool may yet turn out to have been behind these */
    struct refusal *fatal_pin;   /* made of its last call, if it has seemed to die in that */
};

struct refusal_tracker {
    struct process *process;
    GHashTable *threads;
    struct thread *last_thread;
    uint32_t last_id;
    GPtrArray *refusals; /* as the records tell them */
    GHashTable *judged;  /* for each of those, the copy that the process shows */
    GHashTable *superseded;
    bool has_pool, has_driver_calls;
    uint64_t sampled_free;
};

static void refusal_free(void *refusal) {
    g_array_unref(((struct refusal *)refusal)->offsets);
    g_free(refusal);
}

static void thread_free(void *thread) {
    g_ptr_array_unref(((struct thread *)thread)->since_last_block);
    g_free(thread);
}

struct refusal_tracker *refusal_tracker_new(struct process *process) {
    struct refusal_tracker *tracker = g_new(struct refusal_tracker, 1);
    *tracker =
        (struct refusal_tracker){.process = process,
                                 .threads = g_hash_table_new_full(NULL, NULL, NULL, thread_free),
                                 .refusals = g_ptr_array_new_with_free_func(refusal_free),
                                 .judged = g_hash_table_new_full(NULL, NULL, NULL, g_free),
                                 .superseded = g_hash_table_new(NULL, NULL),
                                 .sampled_free = UINT64_MAX};
    return tracker;
}

void refusal_tracker_free(struct refusal_tracker *tracker) {
    g_hash_table_unref(tracker->threads);
    g_hash_table_unref(tracker->superseded);
    g_hash_table_unref(tracker->judged);
    g_ptr_array_unref(tracker->refusals);
    g_free(tracker);
}

static struct thread *thread_of(struct refusal_tracker *tracker, uint32_t id) {
    if (tracker->last_thread && tracker->last_id == id)
        return tracker->last_thread;
    struct thread *thread = g_hash_table_lookup(tracker->threads, GUINT_TO_POINTER(id));
    if (!thread) {
        thread = g_new0(struct thread, 1);
        thread->has_returned = true;
        thread->block_stream = TRACE_NO_STREAM;
        thread->since_last_block = g_ptr_array_new();
        g_hash_table_insert(tracker->threads, GUINT_TO_POINTER(id), thread);
    }
    tracker->last_id = id;
    return tracker->last_thread = thread;
}

static struct refusal *refusal_new(struct refusal_tracker *tracker, struct trace_origin origin,
                                   size_t offset, uint64_t time_us) {
    struct refusal *refusal = g_new(struct refusal, 1);
    *refusal = (struct refusal){.process = tracker->process,
                                .offset = offset,
                                .time_us = time_us,
                                .origin = origin,
                                .offsets = g_array_new(false, false, sizeof offset)};
    g_array_append_val(refusal->offsets, offset);
    g_ptr_array_add(tracker->refusals, refusal);
    return refusal;
}

static void describe_call(struct refusal *refusal, const struct trace_call *call,
                          const char *function) {
    refusal->memory = call->memory;
    refusal->bytes = refusal->driver_bytes = call->bytes;
    refusal->site = call->site;
    refusal->function = function;
    refusal->driver_stack = call->site.native_stack;
    refusal->driver_refusals = 1;
    refusal->status = TRACE_STATUS_OUT_OF_MEMORY;
}

static void absorb(struct refusal_tracker *tracker, struct refusal *refusal,
                   struct refusal *attempt) {
    /* Two attempts tell all there is to know, and a retry loop may make millions. */
    if (refusal->offsets->len + attempt->offsets->len <= 8)
        g_array_append_vals(refusal->offsets, attempt->offsets->data, attempt->offsets->len);
    refusal->driver_refusals += attempt->driver_refusals;
    attempt->driver_refusals = 0;
    g_hash_table_add(tracker->superseded, attempt);
}

static void describe_error(struct refusal *refusal, const struct trace_record *record) {
    const char *text = catalog_text(refusal->process->catalog, record->error.function);
    bool is_call = record->error.source == ERROR_FROM_CALL;
    describe_call(refusal,
                  &(struct trace_call){.memory = MEMORY_DEVICE, .site = record->error.site},
                  is_call ? text : NULL);
    refusal->words = is_call ? NULL : text;
    refusal->driver_refusals = record->error.source != ERROR_FROM_UNCAUGHT;
}

/* WSL makes memory resident only as it is mapped, so on a full card it is memory that a mapping
 * lacks. A sample comes just before each refusal. */
static void describe_return(const struct refusal_tracker *tracker, struct refusal *refusal,
                            const struct trace_call *call, const struct trace_record *record) {
    describe_call(refusal, call, trace_api_name(call->api));
    refusal->status = record->result.status;
    refusal->tensor_shape = record->result.shape;
    if (refusal->status == TRACE_STATUS_NOT_READY && call->memory == MEMORY_ADDRESSES &&
        call->api != API_MEM_ADDRESS_RESERVE && tracker->sampled_free < call->bytes)
        refusal->memory = MEMORY_DEVICE;
}

/* An arena that is refused asks for a little less, from the same line and at once. */
static bool asks_a_little_less(const struct refusal *earlier, uint64_t bytes,
                               struct trace_site site, uint64_t time_us) {
    return bytes < earlier->bytes && bytes >= earlier->bytes / 2 &&
           site.python_stack == earlier->site.python_stack &&
           time_us < earlier->time_us + G_USEC_PER_SEC;
}

static bool is_retry_of(const struct refusal *earlier, const struct refusal *later) {
    return !earlier->pool && earlier->function == later->function &&
           earlier->origin.device == later->origin.device &&
           (earlier->bytes == later->bytes ||
            asks_a_little_less(earlier, later->bytes, later->site, later->time_us));
}

static void see_driver_refusal(struct refusal_tracker *tracker, struct thread *thread,
                               struct trace_origin origin, const struct trace_record *record) {
    struct refusal *earlier = thread->open;
    struct refusal *refusal = thread->open =
        refusal_new(tracker, origin, record->offset, record->time_us);
    if (record->type == RECORD_ERROR) {
        describe_error(refusal, record);
    } else {
        describe_return(tracker, refusal, &thread->last.call, record);
        g_array_append_val(refusal->offsets, thread->last.offset);
        if (thread->last.call.api != API_MEM_ALLOC)
            refusal->pieces_offset = thread->pieces_offset;
    }
    thread->pieces_offset = 0;
    refusal->likely_stream = thread->block_stream;
    if (earlier && is_retry_of(earlier, refusal)) {
        bool has_shrunk = refusal->bytes < earlier->bytes;
        refusal->first_try = earlier->first_try ?: has_shrunk ? earlier->bytes : 0;
        absorb(tracker, refusal, earlier);
    }
    g_ptr_array_add(thread->since_last_block, refusal);
}

/* A framework asks the driver from within the same line of Python. Of a program's own pool nothing
 * is known. But it gives up at once, and once it has a size it does not grow by far more. */
static bool was_made_for(const struct refusal *attempt, const struct refusal *request) {
    if (attempt->memory == MEMORY_PINNED || refusal_is_failure(attempt))
        return false;
    if (request->pool->framework->hides_blocks) /* it says so only once its error is read */
        return attempt->outcome == REFUSAL_OPEN && !request->pool_limit;
    if (request->pool->framework != &generic_framework)
        return attempt->site.python_stack == request->site.python_stack;
    bool suits_pool = !request->has_totals ||
                      attempt->bytes / 2 <= MAX(MAX(request->bytes, request->pool_reserved), GIB);
    return attempt->outcome == REFUSAL_OPEN && suits_pool &&
           request->time_us < attempt->time_us + G_USEC_PER_SEC;
}

static void take_attempt(struct refusal_tracker *tracker, struct refusal *request,
                         struct refusal *attempt) {
    request->function = attempt->function;
    request->status = attempt->status;
    request->driver_bytes = attempt->driver_bytes;
    request->driver_stack = attempt->driver_stack;
    request->first_try = attempt->first_try;
    if (request->pool->framework->hides_blocks) { /* it may have given memory back since */
        request->site = attempt->site;
        request->offset = attempt->offset;
    }
    if (attempt->memory == MEMORY_ADDRESSES)
        request->memory = MEMORY_ADDRESSES;
    absorb(tracker, request, attempt);
}

/* A pool may ask the driver on threads of its own, one for each card that the work runs on. */
static void take_attempts_of_workers(struct refusal_tracker *tracker, struct refusal *request) {
    GHashTableIter threads;
    struct thread *worker = NULL;
    g_hash_table_iter_init(&threads, tracker->threads);
    while (g_hash_table_iter_next(&threads, NULL, (void **)&worker)) {
        FOR_EACH(struct refusal, attempt, worker->since_last_block) {
            if (attempt->outcome != REFUSAL_OPEN || attempt->memory == MEMORY_PINNED ||
                g_hash_table_contains(tracker->superseded, attempt) ||
                !catalog_stack_has_binary(tracker->process->catalog, attempt->driver_stack,
                                          request->pool->framework->allocator_binary))
                continue;
            if (attempt->origin.device == request->origin.device)
                take_attempt(tracker, request, attempt);
            else
                g_hash_table_add(tracker->superseded, attempt);
            worker->open = worker->open == attempt ? NULL : worker->open;
        }
    }
}

/* The request is the pool's. The driver saw segments or their pieces, and may have granted some. */
static void see_pool_oom(struct refusal_tracker *tracker, struct thread *thread,
                         struct trace_origin origin, const struct trace_record *record) {
    struct refusal *refusal = thread->open =
        refusal_new(tracker, origin, record->offset, record->time_us);
    refusal->memory = MEMORY_DEVICE;
    refusal->bytes = record->pool_oom.bytes;
    refusal->site = record->pool_oom.site;
    refusal->pool = catalog_pool(tracker->process->catalog, origin.pool);
    refusal->has_totals =
        refusal->pool->framework->always_gives_totals || record->pool_oom.reserved;
    if (!tracker->has_driver_calls)
        refusal->driver_hidden_by = catalog_fact(tracker->process->catalog, "preload_in_front");
    refusal->pool_allocated = record->pool_oom.allocated;
    refusal->pool_reserved = record->pool_oom.reserved;
    refusal->pool_limit = record->pool_oom.limit;
    FOR_EACH(struct refusal, attempt, thread->since_last_block)
        if (attempt->driver_refusals && was_made_for(attempt, refusal))
            take_attempt(tracker, refusal, attempt);
    g_ptr_array_set_size(thread->since_last_block, 0);
    if (refusal->pool->framework->is_segment_stack)
        take_attempts_of_workers(tracker, refusal);
}

static void see_outcome(struct thread *thread, const struct trace_record *record) {
    const struct unreturned_call *last = &thread->last;
    struct refusal *refusal = g_steal_pointer(&thread->open);
    if (!refusal)
        return;
    refusal->outcome = record->outcome.kind == OUTCOME_RAISED ? REFUSAL_RAISED : REFUSAL_RECOVERED;
    g_array_append_vals(refusal->offsets, &record->offset, 1);
    if (refusal->outcome == REFUSAL_RAISED)
        thread->raised = refusal;
    else if (!refusal->pool && last->call.memory == refusal->memory &&
             asks_a_little_less(refusal, last->call.bytes, last->call.site, last->time_us))
        refusal->settled_for = last->call.bytes;
    if (record->outcome.disguise.length)
        refusal->disguise = catalog_text(refusal->process->catalog, record->outcome.disguise);
    if (!refusal->site.python_stack)
        refusal->site.python_stack = record->outcome.python_stack;
}

/* A naming serves each failure that was raised just before it began, or while it ran. A feed may
 * also describe a refusal that is still open, if the program is about to abort. */
static void attach_naming(void *id, void *value, void *naming) {
    enum { SOON_US = 2 * 1000 * 1000 };
    const struct thread *thread = value;
    struct refusal *refusal = thread->raised ?: thread->open;
    const struct naming *latest = naming;
    if (!refusal || refusal->naming || latest->start_us > refusal->time_us + SOON_US)
        return;
    refusal->naming = latest;
    g_array_append_vals(refusal->offsets, &latest->start_offset, 1);
}

static void see_piece(struct thread *thread, const struct trace_record *record) {
    struct trace_site site = record->call.site;
    if (!thread->pieces_offset || site.python_stack != thread->pieces_site.python_stack ||
        site.native_stack != thread->pieces_site.native_stack)
        thread->pieces_offset = record->offset;
    thread->pieces_site = site;
}

/* PyTorch and NCCL try kinds of memory that the machine may not permit (800) or support (801). */
static bool is_probe_result(uint32_t status) { return status == 800 || status == 801; }

void refusal_tracker_see(struct refusal_tracker *tracker, const struct trace_record *record) {
    struct process *process = tracker->process;
    if (record->type == RECORD_OUTCOME)
        see_outcome(thread_of(tracker, record->outcome.thread), record);
    if ((record->type == RECORD_NAMING_START || record->type == RECORD_NAMING_END) &&
        process_latest_naming(process))
        g_hash_table_foreach(tracker->threads, attach_naming, process_latest_naming(process));
    if (record->type == RECORD_FREE_MEMORY)
        tracker->sampled_free = record->free_memory.bytes;
    if (!record->origin || record->type == RECORD_BLOCK_FREE)
        return;
    tracker->has_pool |= record->type == RECORD_BLOCK;
    tracker->has_driver_calls |= record->type == RECORD_CALL && record->call.bytes;
    struct trace_origin origin = catalog_origin(process->catalog, record->origin);
    struct thread *thread = thread_of(tracker, origin.thread);
    bool tries_again = record->type == RECORD_BLOCK || record->type == RECORD_POOL_OOM ||
                       (record->type == RECORD_CALL && record->call.memory != MEMORY_NONE);
    if (tries_again && thread->raised)
        g_steal_pointer(&thread->raised)->survived = true;
    if (record->type == RECORD_CALL) {
        thread->last =
            (struct unreturned_call){record->call, origin, record->offset, record->time_us};
        thread->has_returned = false;
        if (record->call.api == API_MEM_CREATE)
            see_piece(thread, record);
    } else if (record->type == RECORD_BLOCK) {
        thread->block_stream = origin.stream;
        thread->pieces_offset = 0;
        if (thread->since_last_block->len)
            g_ptr_array_set_size(thread->since_last_block, 0);
    } else if (record->type == RECORD_POOL_OOM) {
        see_pool_oom(tracker, thread, origin, record);
    } else if (record->type == RECORD_ERROR && record->error.status == TRACE_STATUS_OUT_OF_MEMORY) {
        see_driver_refusal(tracker, thread, origin, record);
    } else if (record->type == RECORD_RETURN) {
        thread->has_returned = true;
        uint32_t status = thread->last.call.memory == MEMORY_NONE ? 0 : record->result.status;
        if (status && record->result.is_refusal) {
            see_driver_refusal(tracker, thread, origin, record);
        } else if (status && !is_probe_result(status) && !process->other_error.status) {
            process->other_error.status = status;
            process->other_error.api = thread->last.call.api;
        }
    }
}

/* What a cut or stopped trace lost may have been the recovery. */
static bool is_whole_and_over(const struct process *process) {
    return !process_is_partial(process) && !process->running;
}

static void judge_by_ending(const struct process *process, struct refusal *refusal) {
    const struct trace_header *header = &process->header;
    if (!is_whole_and_over(process))
        return;
    if (trace_ended_badly(header) && trace_within_blame_window(refusal->time_us, header->ended_us))
        refusal->outcome = REFUSAL_FATAL;
    else if (header->ending == ENDING_NONE &&
             trace_within_blame_window(refusal->time_us, process->last_us))
        refusal->outcome = REFUSAL_LAST;
}

static bool died_pinning(const struct process *process, const struct trace_call *call) {
    const struct trace_header *header = &process->header;
    bool may_be_kill = header->ending == ENDING_NONE ||
                       (header->ending == ENDING_KILLED && header->exit_status == SIGKILL);
    return is_whole_and_over(process) && may_be_kill && call->memory == MEMORY_PINNED &&
           call->api != API_HOST_REGISTER && process->has_host &&
           (call->bytes > host_room(&process->last_host) || process_oom_kills(process));
}

static bool died_in_last_call(const struct process *process, const struct thread *thread) {
    return !thread->has_returned && died_pinning(process, &thread->last.call);
}

static void note_call_in_flight(void *id, void *value, void *context) {
    struct refusal_tracker *tracker = context;
    struct thread *thread = value;
    const struct unreturned_call *last = &thread->last;
    if (!thread->has_returned)
        g_array_append_vals(tracker->process->in_flight, last, 1);
    if (!died_in_last_call(tracker->process, thread))
        return;
    if (!thread->fatal_pin || thread->fatal_pin->offset != last->offset) {
        thread->fatal_pin = refusal_new(tracker, last->origin, last->offset, last->time_us);
        describe_call(thread->fatal_pin, &last->call, trace_api_name(last->call.api));
        thread->fatal_pin->outcome = REFUSAL_KILLED;
    }
}

static const struct pool *pool_that_asked(const struct refusal *refusal) {
    const struct catalog *catalog = refusal->process->catalog;
    const struct pool *pool = NULL;
    for (unsigned i = 0; (pool = catalog_pool(catalog, i)); i++) {
        const char *binary = pool->framework->allocator_binary;
        if (binary && catalog_stack_has_binary(catalog, refusal->driver_stack, binary))
            break;
    }
    return pool;
}

/* An allocator can fail before it says that it has given up, as PyTorch's does on MIG as it writes
 * its message, and wherever the driver's code is not the one for out-of-memory. Without the
 * tensor's shape, a segment is the nearest thing to its request, and a piece of one says nothing.
 */
static void attribute_to_pool(struct refusal *refusal) {
    if (refusal->pool || refusal->memory != MEMORY_DEVICE || !refusal->bytes)
        return;
    const struct pool *pool = pool_that_asked(refusal);
    if (!pool)
        return;
    const struct shape *shape = catalog_shape(refusal->process->catalog, refusal->tensor_shape);
    if (shape && shape->bytes) {
        refusal->site.shape = refusal->tensor_shape;
        refusal->bytes = roundup(shape->bytes, MAX(pool->framework->block_unit, 1));
    }
    if ((shape && shape->bytes) || strcmp(refusal->function, trace_api_name(API_MEM_ALLOC)) == 0 ||
        strcmp(refusal->function, trace_api_name(API_MEM_SET_ACCESS)) == 0) {
        refusal->pool = pool;
        refusal->origin.pool = pool->number;
        refusal->origin.stream = refusal->likely_stream;
    }
}

static struct refusal *copy_to_judge(struct refusal_tracker *tracker, struct refusal *told) {
    struct refusal *copy = g_hash_table_lookup(tracker->judged, told);
    if (!copy) {
        copy = g_new(struct refusal, 1);
        g_hash_table_insert(tracker->judged, told, copy);
    }
    *copy = *told;
    return copy;
}

void refusal_tracker_judge(struct refusal_tracker *tracker) {
    struct process *process = tracker->process;
    const struct trace_header *header = &process->header;
    g_array_set_size(process->in_flight, 0);
    g_ptr_array_set_size(process->refusals, 0);
    g_hash_table_foreach(tracker->threads, note_call_in_flight, tracker);
    FOR_EACH(struct refusal, told, tracker->refusals) {
        const struct thread *thread = thread_of(tracker, told->origin.thread);
        bool died = died_in_last_call(process, thread);
        bool is_disproved = told->outcome == REFUSAL_KILLED && !(died && thread->fatal_pin == told);
        if (is_disproved || g_hash_table_contains(tracker->superseded, told))
            continue;
        struct refusal *refusal = copy_to_judge(tracker, told);
        if (thread->open == told && !died)
            judge_by_ending(process, refusal);
        if (refusal->outcome == REFUSAL_RAISED)
            refusal->survived |=
                trace_ended_well(header) || refusal->time_us < process->dropped_until_us;
        if (tracker->has_pool && refusal_is_failure(refusal))
            attribute_to_pool(refusal);
        g_ptr_array_add(process->refusals, refusal);
    }
}
