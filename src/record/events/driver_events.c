#include "record/events/driver_events.h"

#include "record/core/facts.h"
#include "record/core/hook_guard.h"
#include "record/core/origin.h"
#include "record/core/session.h"
#include "record/events/lookout.h"
#include "record/events/refusals.h"
#include "record/events/reporter.h"
#include "record/events/site.h"
#include "record/events/start.h"
#include "record/samples/driver_queries.h"
#include "record/samples/samples.h"
#include "trace/api_names.h"

#include <stdatomic.h>

enum { LARGE_PIN = 16 << 20 };

static _Atomic bool has_seen_sticky;
static _Atomic uint64_t bytes_ever_pinned;
static void (*refusal_listener)(void);

void driver_events_tell_of_refusals(void (*listener)(void)) { refusal_listener = listener; }

/* These leave the context unusable, so every later call repeats them. */
static bool is_sticky(CUresult status) {
    static const int codes[] = {226, 700, 702, 710, 714, 715, 716, 717, 718, 719, 721, 810, 911};
    for (size_t i = 0; i < sizeof codes / sizeof *codes; i++)
        if ((int)status == codes[i])
            return true;
    return false;
}

/* Drivers do not always call it out-of-memory. Pinning too much may give "invalid argument",
 * though from registering that means a bad pointer, or "OS call failed". WSL gives "not ready" when
 * Windows cannot make memory resident. */
static bool is_refusal(const struct driver_call *call, CUresult status) {
    bool is_large_pin = call->memory == MEMORY_PINNED && call->bytes &&
                        call->bytes + bytes_ever_pinned >= LARGE_PIN;
    bool allocates_pin = call->api == API_MEM_HOST_ALLOC || call->api == API_MEM_ALLOC_HOST;
    switch (call->memory == MEMORY_NONE ? CUDA_SUCCESS : status) {
    case CUDA_ERROR_OUT_OF_MEMORY:
        return true;
    case CUDA_ERROR_INVALID_VALUE:
        return is_large_pin && allocates_pin;
    case CUDA_ERROR_OPERATING_SYSTEM:
        return is_large_pin;
    case CUDA_ERROR_NOT_READY:
        return facts_under_wsl();
    default:
        return false;
    }
}

static void write_error(const char *text, enum trace_error_source source, CUresult status,
                        int device) {
    struct trace_site site;
    if (lock_with_site(&site, UINT64_MAX, FIT_EXACT, true)) {
        struct encoder *fields = begin_event(NO_POOL, device, TRACE_NO_STREAM);
        encode_number(fields, (uint64_t)status);
        encode_string(fields, text);
        encode_site(fields, site);
        encode_number(fields, source);
        session_write(RECORD_ERROR);
    }
    session_unlock();
}

static void write_unsized_refusal(const char *text, enum trace_error_source source) {
    start_if_needed();
    int device = driver_current_device();
    uint64_t free_bytes = sample_at_refusal(device);
    write_error(text, source, CUDA_ERROR_OUT_OF_MEMORY, device);
    refusals_open((struct refusal_figures){MEMORY_DEVICE, device, 0, free_bytes});
}

static void note_if_first_sticky(const char *function, CUresult status) {
    if (!is_sticky(status) || !session_has_begun() || atomic_exchange(&has_seen_sticky, true))
        return;
    sample_devices_no_more();
    write_error(function, ERROR_FROM_CALL, status, driver_current_device());
    reporter_sticky_error();
}

bool sticky_error_was_seen(void) { return has_seen_sticky; }

void record_error(const char *function, CUresult status) {
    if (inside_driver_call || hook_guard_is_up())
        return;
    HOOK_GUARD;
    note_if_first_sticky(function, status);
    if (status == CUDA_ERROR_OUT_OF_MEMORY)
        write_unsized_refusal(function, ERROR_FROM_CALL);
}

void record_unseen_refusal(const char *words, enum trace_error_source source) {
    HOOK_GUARD;
    write_unsized_refusal(words, source);
}

/* Registering pins RAM that the process already has. */
static bool exceeds_host_room(const struct driver_call *call) {
    if (call->memory != MEMORY_PINNED || call->api == API_HOST_REGISTER || call->bytes < LARGE_PIN)
        return false;
    start_if_needed();
    struct host_memory host = sample_host();
    return call->bytes > host_room(&host);
}

void record_call(struct driver_call *call) {
    bool takes_memory = call->memory != MEMORY_NONE;
    if (inside_driver_call || hook_guard_is_up() || !(takes_memory || session_is_recording()))
        return;
    HOOK_GUARD;
    call->recorded = inside_driver_call = true;
    call->device = call->named_device ? *call->named_device
                   : takes_memory     ? driver_current_device()
                                      : TRACE_NO_DEVICE;
    call->stream_handle = call->stream ? (uintptr_t)*call->stream : TRACE_NO_STREAM;
    CUcontext context = takes_memory ? driver_current_context() : NULL;
    bool may_be_killed = exceeds_host_room(call);

    struct trace_site site = {0};
    bool is_locked =
        takes_memory ? lock_with_site(&site, call->bytes,
                                      call->memory == MEMORY_PINNED ? FIT_POWER_OF_TWO : FIT_EXACT,
                                      !call->stream || call->bytes >= MIN_UNWOUND_BLOCK)
                     : session_lock();
    if (!is_locked)
        return;
    struct encoder *fields = begin_event(NO_POOL, call->device, call->stream_handle);
    encode_numbers(fields,
                   NUMBERS(call->api, call->memory, call->address, call->bytes, call->handle));
    encode_site(fields, site);
    encode_number(fields, (uintptr_t)context);
    session_write(RECORD_CALL);
    session_unlock();
    if (may_be_killed)
        reporter_large_pin(call->bytes);
}

/* A refused segment's size is not that of the tensor that it was for, so the shape is kept. */
static void write_return(const struct driver_call *call, CUresult status, uint64_t output,
                         bool refused) {
    uint32_t shape = refused ? pending_tensor_claim(0, FIT_ANY) : 0;
    struct encoder *fields = begin_event(NO_POOL, call->device, call->stream_handle);
    encode_numbers(fields, NUMBERS((uint64_t)status, output, call->granted, call->memory));
    if (refused)
        encode_numbers(fields, NUMBERS(true, shape));
    session_write(RECORD_RETURN);
}

/* Returns whether the lookout is due. */
static bool tally(const struct driver_call *call) {
    if (call->api == API_MEM_FREE || call->api == API_MEM_FREE_ASYNC ||
        call->api == API_MEM_RELEASE || call->api == API_ARRAY_DESTROY)
        lookout_see_free();
    if (call->memory != MEMORY_DEVICE && call->memory != MEMORY_MANAGED)
        return false;
    lookout_see_grant(call->device);
    return lookout_see_allocation(call->bytes);
}

CUresult record_return(const struct driver_call *call, CUresult status, uint64_t output) {
    if (!call->recorded)
        return status;
    HOOK_GUARD;
    bool refused = is_refusal(call, status);
    bool granted = call->memory != MEMORY_NONE && status == CUDA_SUCCESS;
    /* The sample goes first, so that it is part of the state in which the refusal is shown. */
    uint64_t free_bytes = refused ? sample_at_refusal(call->device) : 0;

    bool is_tick = false;
    if (session_lock()) {
        write_return(call, status, output, refused);
        is_tick = status == CUDA_SUCCESS && tally(call);
    }
    if (refused)
        refusals_open(
            (struct refusal_figures){call->memory, call->device, call->bytes, free_bytes});
    else if (granted)
        note_recovery();
    session_unlock();

    if (refused && call->memory == MEMORY_DEVICE && refusal_listener)
        refusal_listener();
    if (granted && call->memory == MEMORY_PINNED)
        bytes_ever_pinned += call->bytes;
    if (granted)
        sample_device(call->device, call->api == API_CONTEXT_CREATE);
    if (is_tick)
        lookout_tick();
    note_if_first_sticky(trace_api_name(call->api), status);
    inside_driver_call = false;
    return status;
}
