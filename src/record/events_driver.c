/* Records of driver calls and their errors. */
#include "record/driver_queries.h"
#include "record/event_parts.h"
#include "record/events.h"
#include "record/live_report.h"
#include "record/refusals.h"
#include "record/samples.h"
#include "trace/api_names.h"

#include <stdatomic.h>

enum { MIN_CHECKED_PIN = 16 << 20 };

/* Set from a call to its return, so that a driver's calls to itself are not counted again. */
static __thread bool inside_call;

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
    if (inside_call || shield_is_up() || !session_is_recording())
        return;
    SHIELDED;
    note_if_first_sticky(function, status);
    if (status == CUDA_ERROR_OUT_OF_MEMORY) {
        int device = driver_current_device();
        sample_device(device, true);
        write_error(function, status, device);
    }
}

/* Registering pins RAM that the process already has. */
static bool exceeds_host_room(const struct driver_call *call) {
    if (call->memory != MEMORY_PINNED || call->api == API_HOST_REGISTER ||
        call->bytes < MIN_CHECKED_PIN)
        return false;
    start_if_needed();
    struct host_memory host = sample_host();
    return call->bytes > host_room(&host);
}

void record_call(struct driver_call *call) {
    bool takes_memory = call->memory != MEMORY_NONE;
    if (inside_call || shield_is_up() ||
        (takes_memory ? session_has_stopped() : !session_is_recording()))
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
