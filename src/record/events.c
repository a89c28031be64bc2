#include "record/events.h"

#include "record/driver_queries.h"
#include "record/facts.h"
#include "record/intern.h"
#include "record/live_report.h"
#include "record/native_stack.h"
#include "record/pending_tensor.h"
#include "record/python_stack.h"
#include "record/refusals.h"
#include "record/samples.h"
#include "trace/api_names.h"

#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* Unwinding is the main cost, and a small block's Python stack says enough. */
enum { MIN_UNWOUND_BLOCK = 1 << 20 };
enum { MIN_CHECKED_PIN = 16 << 20, MAX_TEXT = 255, MAX_GAPS = 32 };

/* Set from a call to its return, so that a driver's calls to itself are not counted again. */
static __thread bool inside_call;
static __thread pid_t cached_thread_id;

/* Look-ups come before the trace begins. The session's lock covers these. */
static const char *gaps[MAX_GAPS];
static size_t gap_count;

static pid_t thread_id(void) {
    if (!cached_thread_id)
        cached_thread_id = gettid();
    return cached_thread_id;
}

static void write_gaps(void) {
    char names[MAX_GAPS * 48] = "";
    for (size_t i = 0, used = 0; i < gap_count; i++)
        used += (size_t)snprintf(names + used, sizeof names - used, "%s%s", i ? ", " : "", gaps[i]);
    if (gap_count)
        facts_write("gaps", names);
}

/* The trace begins at the first attempt to allocate or to make a context. */
static void start_if_needed(const struct python *python) {
    if (session_is_recording())
        return;
    session_lock();
    if (session_start()) {
        facts_write_process();
        write_gaps();
        if (python->version[0]) {
            facts_write("python", python->version);
            facts_write("python_stacks", python->layout ? "yes" : "no");
        }
    }
    session_unlock();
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
    start_if_needed(python);
    sample_host_if_due();
    struct native_stack native;
    native.depth = 0;
    bool unwind = always_unwind || !python_stack_exists(python);
    const char *no_unwinding =
        unwind && session_is_recording() ? native_stack_capture(&native) : NULL;
    session_lock();
    if (no_unwinding)
        facts_write("no_native_stacks", no_unwinding);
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

/* These leave the context unusable, so every later call repeats them. */
static bool is_sticky(CUresult status) {
    static const int codes[] = {226, 700, 702, 710, 714, 715, 716, 717, 718, 719, 721, 810, 911};
    for (size_t i = 0; i < sizeof codes / sizeof *codes; i++)
        if ((int)status == codes[i])
            return true;
    return false;
}

static void write_error(const char *function, CUresult status, int device) {
    struct site site = lock_with_site(UINT64_MAX, FIT_EXACT, true);
    struct encoder *fields = begin_event(device, TRACE_NO_STREAM);
    encode_number(fields, (uint64_t)status);
    encode_string(fields, function);
    encode_site(fields, site);
    session_write(RECORD_ERROR);
    if (status == CUDA_ERROR_OUT_OF_MEMORY)
        refusals_open(thread_id(), MEMORY_DEVICE, device, 0);
    session_unlock();
}

static void note_if_first_sticky(const char *function, CUresult status) {
    static atomic_flag seen = ATOMIC_FLAG_INIT;
    if (!is_sticky(status) || atomic_flag_test_and_set(&seen))
        return;
    sample_devices_no_more();
    write_error(function, status, driver_current_device());
    live_report_sticky_error();
}

void record_error(const char *function, CUresult status) {
    if (inside_call || !session_is_recording())
        return;
    SHIELDED;
    note_if_first_sticky(function, status);
    if (status == CUDA_ERROR_OUT_OF_MEMORY) {
        int device = driver_current_device();
        sample_device(device, true);
        write_error(function, status, device);
    }
}

void record_gap(const char *function) {
    SHIELDED;
    session_lock();
    size_t known = 0;
    while (known < gap_count && strcmp(gaps[known], function) != 0)
        known++;
    if (known == gap_count && gap_count < MAX_GAPS) {
        gaps[gap_count++] = function;
        write_gaps();
    }
    session_unlock();
}

/* Registering pins RAM that the process already has. */
static bool exceeds_host_room(const struct driver_call *call) {
    if (call->memory != MEMORY_PINNED || call->api == API_HOST_REGISTER ||
        call->bytes < MIN_CHECKED_PIN)
        return false;
    start_if_needed(python_find());
    struct host_memory host = sample_host();
    return call->bytes > host_room(&host);
}

void record_call(struct driver_call *call) {
    bool takes_memory = call->memory != MEMORY_NONE;
    if (inside_call || (takes_memory ? session_has_stopped() : !session_is_recording()))
        return;
    SHIELDED;
    call->recorded = inside_call = true;
    call->device = call->named_device ? *call->named_device
                   : takes_memory     ? driver_current_device()
                                      : TRACE_NO_DEVICE;
    call->stream_handle = call->stream ? (uintptr_t)*call->stream : TRACE_NO_STREAM;
    CUcontext context = takes_memory ? driver_current_context() : NULL;
    bool may_be_killed = exceeds_host_room(call);

    struct site site = {0};
    if (takes_memory)
        site = lock_with_site(call->bytes,
                              call->memory == MEMORY_PINNED ? FIT_POWER_OF_TWO : FIT_EXACT,
                              !call->stream || call->bytes >= MIN_UNWOUND_BLOCK);
    else
        session_lock();
    struct encoder *fields = begin_event(call->device, call->stream_handle);
    encode_number(fields, call->api);
    encode_number(fields, call->memory);
    encode_number(fields, call->address);
    encode_number(fields, call->bytes);
    encode_number(fields, call->handle);
    encode_site(fields, site);
    encode_number(fields, (uintptr_t)context);
    session_write(RECORD_CALL);
    session_unlock();
    if (may_be_killed)
        live_report_large_pin(call->bytes);
}

CUresult record_return(const struct driver_call *call, CUresult status, uint64_t output) {
    if (!call->recorded)
        return status;
    SHIELDED;
    bool refused = call->memory != MEMORY_NONE && status == CUDA_ERROR_OUT_OF_MEMORY;
    bool granted = call->memory != MEMORY_NONE && status == CUDA_SUCCESS;
    /* The sample goes first, so that it is part of the state in which the refusal is shown. */
    if (refused)
        sample_device(call->device, true);

    session_lock();
    struct encoder *fields = begin_event(call->device, call->stream_handle);
    encode_number(fields, (uint64_t)status);
    encode_number(fields, output);
    encode_number(fields, call->granted);
    encode_number(fields, call->memory);
    session_write(RECORD_RETURN);
    if (refused)
        refusals_open(thread_id(), call->memory, call->device, call->bytes);
    else if (granted)
        note_recovery();
    session_unlock();

    if (granted)
        sample_device(call->device, call->api == API_CONTEXT_CREATE);
    note_if_first_sticky(trace_api_name(call->api), status);
    inside_call = false;
    return status;
}

void record_block(const struct pool_request *request, uint64_t address) {
    if (session_has_stopped())
        return;
    SHIELDED;
    struct site site =
        lock_with_site(request->bytes, FIT_WITHIN, request->bytes >= MIN_UNWOUND_BLOCK);
    struct encoder *fields = begin_event(request->device, request->stream);
    session_encode_block_address(address);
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
    begin_event(device, TRACE_NO_STREAM);
    session_encode_block_address(address);
    session_write(RECORD_BLOCK_FREE);
    session_unlock();
}

void record_pool_oom(const struct pool_request *request, uint64_t allocated, uint64_t reserved) {
    if (session_has_stopped())
        return;
    SHIELDED;
    start_if_needed(python_find());
    sample_device(request->device, true);
    struct site site = lock_with_site(request->bytes, FIT_WITHIN, true);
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

void record_label(uint64_t address, const char *text) {
    SHIELDED;
    session_lock();
    struct encoder *fields = session_fields();
    encode_number(fields, address);
    encode_bytes(fields, text, strnlen(text, MAX_TEXT));
    session_write(RECORD_LABEL);
    session_unlock();
}

void record_phase(const char *text) {
    SHIELDED;
    start_if_needed(python_find());
    session_lock();
    encode_bytes(session_fields(), text, strnlen(text, MAX_TEXT));
    session_write(RECORD_PHASE);
    session_unlock();
}

void record_present_state(void) {
    if (!session_is_recording())
        return;
    SHIELDED;
    sample_device(driver_current_device(), true);
    sample_host();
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

void events_forget(void) { cached_thread_id = 0; }
