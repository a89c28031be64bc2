#include "record/events/pool_events.h"

#include "record/core/hook_guard.h"
#include "record/core/session.h"
#include "record/events/lookout.h"
#include "record/events/refusals.h"
#include "record/events/site.h"
#include "record/events/start.h"
#include "record/samples/samples.h"

static inline __attribute__((always_inline)) void
write_block(const struct pool_request *request, uint64_t address, bool always_unwind) {
    if (hook_guard_is_up())
        return;
    HOOK_GUARD;
    struct trace_site site;
    bool is_tick = false;
    if (lock_with_site(&site, request->bytes, FIT_WITHIN, always_unwind)) {
        if (request->shape)
            site.shape = intern_stated_shape(request->shape, request->bytes);
        uint32_t origin = intern_origin(request->pool, request->device, request->stream);
        session_write_numbers(RECORD_BLOCK,
                              NUMBERS(origin, session_block_field(address), request->bytes,
                                      site.shape, site.python_stack, site.native_stack));
        is_tick = lookout_see_allocation(request->bytes);
    }
    note_recovery();
    session_unlock();
    if (is_tick)
        lookout_tick();
}

USUAL_PATH void record_block(const struct pool_request *request, uint64_t address) {
    write_block(request, address, request->bytes >= MIN_UNWOUND_BLOCK);
}

void record_unwound_block(const struct pool_request *request, uint64_t address) {
    write_block(request, address, true);
}

USUAL_PATH void record_block_free(struct pool_id pool, int device, uint64_t address) {
    if (hook_guard_is_up() || !session_is_recording())
        return;
    HOOK_GUARD;
    if (!session_lock())
        return;
    uint32_t origin = intern_origin(pool, device, TRACE_NO_STREAM);
    session_write_numbers(RECORD_BLOCK_FREE, NUMBERS(origin, session_block_field(address)));
    lookout_see_free();
    session_unlock();
}

void record_pool_oom(const struct pool_request *request, uint64_t allocated, uint64_t reserved) {
    record_limited_pool_oom(request, allocated, reserved, 0);
}

void record_limited_pool_oom(const struct pool_request *request, uint64_t allocated,
                             uint64_t reserved, uint64_t limit) {
    if (hook_guard_is_up())
        return;
    HOOK_GUARD;
    start_if_needed();
    uint64_t free_bytes = sample_at_refusal(request->device);
    struct trace_site site;
    if (lock_with_site(&site, request->bytes, FIT_WITHIN, true)) {
        if (request->shape)
            site.shape = intern_stated_shape(request->shape, request->bytes);
        struct encoder *fields = begin_event(request->pool, request->device, request->stream);
        encode_number(fields, request->bytes);
        encode_site(fields, site);
        encode_numbers(fields, NUMBERS(allocated, reserved));
        if (limit)
            encode_number(fields, limit);
        session_write(RECORD_POOL_OOM);
    }
    refusals_open(
        (struct refusal_figures){MEMORY_DEVICE, request->device, request->bytes, free_bytes});
    session_unlock();
}
