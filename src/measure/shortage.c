#include "measure/shortage.h"

#include "measure/replay.h"

#include <string.h>

uint64_t bytes_from_driver(const struct analysis *analysis) {
    const struct refusal *request = analysis->request;
    if (!request->pool || request->pool->framework->hides_blocks) /* its tries were for more */
        return request->bytes;
    if (request->driver_refusals || !analysis->framework->segment_bytes)
        return MAX(request->bytes, request->driver_bytes);
    return MAX(request->bytes,
               analysis->framework->segment_bytes(analysis->process, request->bytes));
}

static const char *caller_of(struct catalog *catalog, uint32_t native_stack) {
    const GArray *stack = catalog_native_stack(catalog, native_stack);
    return stack->len ? g_array_index(stack, struct frame, 0).binary : NULL;
}

/* cuMemCreate does not say where its memory will go. But the library that reserved a segment is the
 * one that wakes it, and without stacks the size has to match. */
static bool is_waking(const struct analysis *analysis) {
    const struct refusal *request = analysis->request;
    if (request->pool || g_strcmp0(request->function, "cuMemCreate") != 0)
        return false;
    const char *caller = caller_of(analysis->catalog, request->driver_stack);
    g_autoptr(GArray) segments =
        memory_sleeping_segments(analysis->state->memory, analysis->device->where);
    FOR_EACH(const struct sleeping_segment, segment, segments) {
        const char *owner = caller_of(analysis->catalog, segment->native_stack);
        if (caller && owner ? strcmp(caller, owner) == 0 && request->bytes <= segment->bytes
                            : request->bytes == segment->bytes)
            return true;
    }
    return false;
}

static struct shortage *shortage_at_limit(struct analysis *analysis, uint64_t needed) {
    const struct refusal *request = analysis->request;
    if (request->pool_limit == TRACE_UNSTATED_LIMIT)
        return NULL;
    uint64_t held = request->has_totals ? request->pool_reserved : analysis->layout->reserved;
    uint64_t left = bytes_less(request->pool_limit, held);
    uint64_t missing = MAX(bytes_less(needed, left), 1);
    struct shortage *shortage = analysis_own(analysis, g_new(struct shortage, 1), g_free);
    *shortage = (struct shortage){
        request->pool_limit, left, needed, missing, .cure = missing, .is_at_limit = true,
        .is_sized = true};
    return shortage;
}

const struct shortage *shortage_of(struct analysis *analysis) {
    const struct refusal *request = analysis->request;
    const struct inventory *device = analysis->device;
    if (analysis->measured.shortage || !request || request->memory != MEMORY_DEVICE || !device)
        return analysis->measured.shortage;
    struct shortage own = {0};
    if (request->pool && request->pool->framework->measure_shortage &&
        request->pool->framework->measure_shortage(analysis, &own))
        return analysis->measured.shortage =
                   analysis_own(analysis, g_memdup2(&own, sizeof own), g_free);
    if (!(request->driver_refusals || request->pool_limit) || device->ledger.free == UNKNOWN_BYTES)
        return NULL;
    uint64_t free_bytes = device->ledger.free, needed = bytes_from_driver(analysis);
    uint64_t slack = driver_slack(device->card->capacity);
    if (!request->driver_refusals && needed <= free_bytes)
        return analysis->measured.shortage = shortage_at_limit(analysis, needed);
    if (bytes_less(free_bytes, needed) > (needed ? slack : MAX(slack, CONTEXT_ALLOWANCE)))
        return NULL;

    struct shortage *shortage = analysis_own(analysis, g_new(struct shortage, 1), g_free);
    *shortage = (struct shortage){device->card->capacity, free_bytes,
                                  .is_waking = is_waking(analysis), .is_sized = needed > 0};
    needed = shortage->is_waking ? device->asleep_reserved : needed ?: free_bytes + ASSUMED_MISSING;
    shortage->needed = needed;
    if (needed > free_bytes) {
        /* A segment that grows in place does so from its idle tail, and by whole pages. */
        const struct replay *replay = replay_of(analysis);
        shortage->missing = replay && replay->shortfall ? replay->shortfall : needed - free_bytes;
        shortage->cure = shortage->missing + slack;
    } else { /* nothing tells how much the driver keeps back */
        shortage->cure = MAX(slack - (free_bytes - needed), DRIVER_PAGE);
        shortage->missing = MIN(shortage->cure, LIKELY_KEPT_BACK);
    }
    return analysis->measured.shortage = shortage;
}
