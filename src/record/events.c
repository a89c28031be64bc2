#include "record/events.h"

#include "record/devices.h"
#include "record/facts.h"
#include "record/intern.h"
#include "record/native_stack.h"
#include "record/pending_tensor.h"
#include "record/python_stack.h"
#include "record/refusals.h"

#include <unistd.h>

/* Unwinding is the main cost, and a small block's Python stack says enough. */
enum { MIN_UNWOUND_BLOCK = 1 << 20 };

/* Set from a call to its return, so that a driver's calls to itself are not counted again. */
static __thread bool inside_call;
static __thread pid_t cached_thread_id;
static uint64_t previous_block_address;

static pid_t thread_id(void) {
    if (!cached_thread_id)
        cached_thread_id = gettid();
    return cached_thread_id;
}

/* Takes the session's lock. The trace begins at the first attempt to allocate. */
static void lock_for_allocation(const struct python *python, bool lacks_unwinder) {
    session_lock();
    if (!session_start())
        return;
    facts_write_process();
    if (python->version[0]) {
        facts_write("python", python->version);
        facts_write("python_stacks", python->layout ? "yes" : "no");
    }
    if (lacks_unwinder)
        facts_write("native_stacks", "no");
}

static uint32_t intern_origin(int device, uint64_t stream) {
    struct encoder *fields = intern_begin(RECORD_ORIGIN);
    encode_number(fields, (uint64_t)thread_id());
    encode_number(fields, device >= 0 && device < TRACE_MAX_DEVICES ? (uint64_t)device + 1 : 0);
    encode_number(fields, stream + 1);
    return intern_end(NULL);
}

struct site {
    uint32_t shape, python_stack, native_stack;
};

/* Takes the session's lock, once the work that cannot be done under it is over. */
static struct site lock_with_site(uint64_t bytes, enum tensor_fit fit, bool always_unwind) {
    const struct python *python = python_find();
    struct native_stack native;
    native.depth = 0;
    bool unwind = always_unwind || !session_is_recording() || !python_stack_exists(python);
    lock_for_allocation(python, unwind && !native_stack_capture(&native));
    struct site site;
    site.shape = pending_tensor_claim(bytes, fit);
    site.python_stack = python_stack_intern(python);
    site.native_stack = native_stack_intern(&native);
    return site;
}

static void encode_site(struct encoder *fields, struct site site) {
    encode_number(fields, site.shape);
    encode_number(fields, site.python_stack);
    encode_number(fields, site.native_stack);
}

static struct encoder *begin_event(int device, uint64_t stream) {
    uint32_t origin = intern_origin(device, stream);
    struct encoder *fields = session_fields();
    encode_number(fields, origin);
    return fields;
}

static void write_outcome(pid_t thread, enum trace_outcome outcome, uint32_t python_stack) {
    struct encoder *fields = session_fields();
    encode_number(fields, (uint64_t)thread);
    encode_number(fields, outcome);
    encode_number(fields, python_stack);
    session_write(RECORD_OUTCOME);
}

static void note_recovery(void) {
    if (refusals_close(thread_id()))
        write_outcome(thread_id(), OUTCOME_RECOVERED, 0);
}

void record_call(struct driver_call *call) {
    bool takes_memory = call->memory != MEMORY_NONE;
    if (inside_call || (takes_memory ? session_has_stopped() : !session_is_recording()))
        return;
    SHIELDED;
    call->recorded = inside_call = true;
    call->device = call->named_device ? *call->named_device
                   : takes_memory     ? devices_current()
                                      : TRACE_NO_DEVICE;

    struct site site = {0};
    if (takes_memory)
        site = lock_with_site(call->bytes,
                              call->memory == MEMORY_PINNED ? FIT_POWER_OF_TWO : FIT_EXACT, true);
    else
        session_lock();
    struct encoder *fields = begin_event(call->device, TRACE_NO_STREAM);
    encode_number(fields, call->api);
    encode_number(fields, call->memory);
    encode_number(fields, call->address);
    encode_number(fields, call->bytes);
    encode_number(fields, call->handle);
    encode_site(fields, site);
    session_write(RECORD_CALL);
    session_unlock();
}

CUresult record_return(const struct driver_call *call, CUresult status, uint64_t output) {
    if (!call->recorded)
        return status;
    SHIELDED;
    bool refused = call->memory != MEMORY_NONE && status == CUDA_ERROR_OUT_OF_MEMORY;
    bool granted = call->memory != MEMORY_NONE && status == CUDA_SUCCESS;
    /* The sample goes first, so that it is part of the state in which the refusal is shown. */
    if (refused)
        devices_sample(call->device, true);

    session_lock();
    struct encoder *fields = begin_event(call->device, TRACE_NO_STREAM);
    encode_number(fields, (uint64_t)status);
    encode_number(fields, output);
    session_write(RECORD_RETURN);
    if (refused)
        refusals_open(thread_id(), call->memory, call->device, call->bytes);
    else if (granted)
        note_recovery();
    session_unlock();

    if (granted)
        devices_sample(call->device, false);
    inside_call = false;
    return status;
}

static void encode_block_address(struct encoder *fields, uint64_t address) {
    encode_difference(fields, address, previous_block_address);
    previous_block_address = address;
}

void record_block(const struct pool_request *request, uint64_t address) {
    if (session_has_stopped())
        return;
    SHIELDED;
    struct site site =
        lock_with_site(request->bytes, FIT_WITHIN, request->bytes >= MIN_UNWOUND_BLOCK);
    struct encoder *fields = begin_event(request->device, request->stream);
    encode_block_address(fields, address);
    encode_number(fields, request->bytes);
    encode_site(fields, site);
    session_write(RECORD_BLOCK);
    note_recovery();
    session_unlock();
}

void record_block_free(int device, uint64_t address) {
    if (!session_is_recording())
        return;
    SHIELDED;
    session_lock();
    encode_block_address(begin_event(device, TRACE_NO_STREAM), address);
    session_write(RECORD_BLOCK_FREE);
    session_unlock();
}

void record_pool_oom(const struct pool_request *request, uint64_t allocated, uint64_t reserved) {
    if (session_has_stopped())
        return;
    SHIELDED;
    struct site site = lock_with_site(request->bytes, FIT_WITHIN, true);
    session_unlock();
    devices_sample(request->device, true);

    session_lock();
    struct encoder *fields = begin_event(request->device, request->stream);
    encode_number(fields, request->bytes);
    encode_site(fields, site);
    encode_number(fields, allocated);
    encode_number(fields, reserved);
    session_write(RECORD_POOL_OOM);
    refusals_open(thread_id(), MEMORY_DEVICE, request->device, request->bytes);
    session_unlock();
}

void record_fact(const char *name, const char *value) {
    SHIELDED;
    session_lock();
    facts_write(name, value);
    session_unlock();
}

bool record_raised(void) {
    SHIELDED;
    const struct python *python = python_find();
    session_lock();
    /* An error in the backward pass is raised on the thread that called backward(). */
    pid_t refused = refusals_close(thread_id()) ? thread_id() : refusals_close_newest();
    if (refused)
        write_outcome(refused, OUTCOME_RAISED, python_stack_intern(python));
    session_unlock();
    return refused && session_is_recording();
}

void events_forget(void) {
    cached_thread_id = 0;
    previous_block_address = 0;
}
