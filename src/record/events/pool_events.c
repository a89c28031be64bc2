#include "record/events/pool_events.h"

#include "record/core/hook_guard.h"
#include "record/core/quick_guard.h"
#include "record/core/session.h"
#include "record/events/lookout.h"
#include "record/events/refusals.h"
#include "record/events/site.h"
#include "record/events/start.h"
#include "record/samples/samples.h"
#include "record/stacks/native_stack.h"

/* Nearly every block and free is recorded under the quick guard. The rest get the full one. */

/* Returns whether the lookout is due. */
static bool write_block(const struct pool_request *request, uint64_t address,
                        struct trace_site site) {
    if (RARELY(request->shape))
        site.shape = intern_stated_shape(request->shape, request->bytes);
    uint32_t origin = intern_origin(request->pool, request->device, request->stream);
    session_write_numbers(RECORD_BLOCK,
                          NUMBERS(origin, session_block_field(address), request->bytes, site.shape,
                                  site.python_stack, site.native_stack));
    return lookout_see_allocation(request->bytes);
}

static bool record_block_quickly(const uintptr_t *anchor, const struct pool_request *request,
                                 uint64_t address, bool always_unwind, bool *is_tick) {
    QUICK_GUARD(guard);
    struct trace_site site;
    if (RARELY(!guard.has_lock ||
               !find_site_under_lock(anchor, &site, request->bytes, FIT_WITHIN, always_unwind)))
        return false;
    *is_tick = write_block(request, address, site);
    note_recovery();
    return true;
}

static SIDE_PATH void record_block_slowly(const uintptr_t *anchor,
                                          const struct pool_request *request, uint64_t address,
                                          bool always_unwind, bool *is_tick) {
    HOOK_GUARD;
    struct trace_site site;
    if (lock_with_site_from(anchor, &site, request->bytes, FIT_WITHIN, always_unwind))
        *is_tick = write_block(request, address, site);
    note_recovery();
    session_unlock();
}

static RARE_PATH void tick(void) {
    HOOK_GUARD;
    lookout_tick();
}

static USUAL_PATH __attribute__((noinline)) void
record_any_block(const struct pool_request *request, uint64_t address, bool always_unwind) {
    NATIVE_STACK_ANCHOR(anchor);
    if (RARELY(hook_guard_is_up()))
        return;
    bool is_tick = false;
    if (RARELY(!record_block_quickly(anchor, request, address, always_unwind, &is_tick)))
        record_block_slowly(anchor, request, address, always_unwind, &is_tick);
    if (RARELY(is_tick))
        tick();
}

void record_block(const struct pool_request *request, uint64_t address) {
    record_any_block(request, address, request->bytes >= MIN_UNWOUND_BLOCK);
}

void record_unwound_block(const struct pool_request *request, uint64_t address) {
    record_any_block(request, address, true);
}

static void write_free(struct pool_id pool, int device, uint64_t address) {
    uint32_t origin = intern_origin(pool, device, TRACE_NO_STREAM);
    session_write_numbers(RECORD_BLOCK_FREE, NUMBERS(origin, session_block_field(address)));
    lookout_see_free();
}

static bool record_free_quickly(struct pool_id pool, int device, uint64_t address) {
    QUICK_GUARD(guard);
    if (RARELY(!guard.has_lock))
        return false;
    write_free(pool, device, address);
    return true;
}

static SIDE_PATH void record_free_slowly(struct pool_id pool, int device, uint64_t address) {
    HOOK_GUARD;
    if (session_lock())
        write_free(pool, device, address);
    session_unlock();
}

USUAL_PATH void record_block_free(struct pool_id pool, int device, uint64_t address) {
    if (RARELY(hook_guard_is_up() || !session_is_recording()))
        return;
    if (RARELY(!record_free_quickly(pool, device, address)))
        record_free_slowly(pool, device, address);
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
