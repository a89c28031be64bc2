/* Records from PyTorch's pool, or from a program that describes its own. */
#include "record/driver_queries.h"
#include "record/event_parts.h"
#include "record/events.h"
#include "record/refusals.h"
#include "record/samples.h"

#include <string.h>

enum { MAX_TEXT = 255 };

void record_block(const struct pool_request *request, uint64_t address) {
    if (shield_is_up() || session_has_stopped())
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
    if (shield_is_up() || !session_is_recording())
        return;
    SHIELDED;
    session_lock();
    begin_event(device, TRACE_NO_STREAM);
    session_encode_block_address(address);
    session_write(RECORD_BLOCK_FREE);
    session_unlock();
}

void record_pool_oom(const struct pool_request *request, uint64_t allocated, uint64_t reserved) {
    if (shield_is_up() || session_has_stopped())
        return;
    SHIELDED;
    start_if_needed();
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

void record_label(uint64_t address, const char *text) {
    if (shield_is_up())
        return;
    SHIELDED;
    session_lock();
    struct encoder *fields = session_fields();
    encode_number(fields, address);
    encode_bytes(fields, text, strnlen(text, MAX_TEXT));
    session_write(RECORD_LABEL);
    session_unlock();
}

void record_phase(const char *text) {
    if (shield_is_up())
        return;
    SHIELDED;
    start_if_needed();
    session_lock();
    encode_bytes(session_fields(), text, strnlen(text, MAX_TEXT));
    session_write(RECORD_PHASE);
    session_unlock();
}

void record_present_state(void) {
    if (shield_is_up() || !session_is_recording())
        return;
    SHIELDED;
    sample_device(driver_current_device(), true);
    sample_host();
}
