/* What the inline functions of include/oomtrace.h find at run time. */
#include "record/core/hook_guard.h"
#include "record/core/labels.h"
#include "record/core/session.h"
#include "record/events/label_events.h"
#include "record/events/pool_events.h"
#include "record/events/raised_errors.h"
#include "record/events/reporter.h"
#include "record/events/start.h"
#include "record/process/exports.h"
#include "record/samples/driver_queries.h"
#include "record/samples/samples.h"

static struct pool_id own_pool(const char *name) {
    return (struct pool_id){TRACE_FRAMEWORK_OWN, name};
}

/* The analyser finds a block's device from the memory around it. */
static void add_block(const char *pool, const void *address, size_t bytes,
                      const struct stated_shape *shape) {
    struct pool_request request = {own_pool(pool), TRACE_NO_DEVICE, TRACE_NO_STREAM, bytes, shape};
    if (address && bytes)
        record_block(&request, (uintptr_t)address);
}

EXPORTED void oomtrace_v1_pool_alloc(const char *pool, const void *address, size_t bytes) {
    add_block(pool, address, bytes, NULL);
}

EXPORTED void oomtrace_v1_pool_alloc_shaped(const char *pool, const void *address, size_t bytes,
                                            const char *dtype, const size_t *sizes, size_t rank) {
    add_block(pool, address, bytes, &(struct stated_shape){dtype, sizes, rank});
}

EXPORTED void oomtrace_v1_pool_free(const char *pool, const void *address) {
    record_block_free(own_pool(pool), TRACE_NO_DEVICE, (uintptr_t)address);
}

static int current_device(void) {
    HOOK_GUARD;
    return driver_current_device();
}

EXPORTED void oomtrace_v1_pool_refused(const char *pool, size_t bytes, int device, size_t used,
                                       size_t reserved) {
    if (hook_guard_is_up())
        return;
    struct pool_request request = {own_pool(pool), device < 0 ? current_device() : device,
                                   TRACE_NO_STREAM, bytes, NULL};
    record_pool_oom(&request, used, reserved);
}

EXPORTED void oomtrace_v1_give_up(void) { raised_errors_give_up(); }

EXPORTED void oomtrace_v1_block_alloc(const void *address, size_t bytes) {
    add_block(NULL, address, bytes, NULL);
}

EXPORTED void oomtrace_v1_block_free(const void *address) {
    record_block_free(own_pool(NULL), TRACE_NO_DEVICE, (uintptr_t)address);
}

EXPORTED void oomtrace_v1_label(const void *address, const char *text) {
    record_label((uintptr_t)address, text ?: "");
}

EXPORTED void oomtrace_v1_phase(const char *text) {
    if (hook_guard_is_up())
        return;
    HOOK_GUARD;
    start_if_needed();
    if (!session_lock())
        return;
    encode_label(session_fields(), text ?: "");
    session_write(RECORD_PHASE);
    session_unlock();
}

EXPORTED void oomtrace_v1_report(void) {
    if (hook_guard_is_up())
        return;
    HOOK_GUARD;
    if (session_is_recording()) {
        sample_device(driver_current_device(), true);
        sample_host();
    }
    reporter_now();
}
