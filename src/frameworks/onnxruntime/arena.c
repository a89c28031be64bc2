#include "frameworks/onnxruntime/arena.h"

#include "base/phrase.h"
#include "frameworks/onnxruntime/onnxruntime.h"
#include "measure/program.h"

#define ERROR_FACT "arena_refusal"
#define FIRST_REGION MIB

bool arena_has(const struct analysis *analysis, const struct allocation *allocation) {
    const GArray *stack = catalog_native_stack(analysis->catalog, allocation->site.native_stack);
    return !allocation->pool && g_strcmp0(library_in(stack), onnxruntime_framework.name) == 0;
}

GPtrArray *arena_regions(const struct analysis *analysis) {
    GPtrArray *regions = g_ptr_array_new();
    FOR_EACH(struct allocation, allocation, analysis->device->live)
        if (arena_has(analysis, allocation))
            g_ptr_array_add(regions, allocation);
    return regions;
}

uint64_t arena_bytes(const struct analysis *analysis) {
    g_autoptr(GPtrArray) regions = arena_regions(analysis);
    uint64_t bytes = 0;
    FOR_EACH(const struct allocation, region, regions)
        bytes += region->bytes;
    return bytes;
}

static bool is_doubled(uint64_t bytes) {
    return bytes >= FIRST_REGION && (bytes & (bytes - 1)) == 0;
}

/* Otherwise it asks the driver for just what it needs. Where the request cannot show that, the
 * oldest region does. */
bool arena_doubles(const struct analysis *analysis) {
    const struct refusal *request = analysis->request;
    if (request->driver_refusals && !is_doubled(request->bytes))
        return MAX(request->first_try, request->driver_bytes) > request->bytes;
    g_autoptr(GPtrArray) regions = arena_regions(analysis);
    const struct allocation *oldest = NULL;
    FOR_EACH(const struct allocation, region, regions)
        oldest = !oldest || region->offset < oldest->offset ? region : oldest;
    return request->first_try || !oldest || is_doubled(oldest->bytes);
}

const char *arena_error_says(const struct analysis *analysis, const char *key) {
    return fact_text(fact_of(analysis, ERROR_FACT), key);
}

bool arena_was_loading(const struct analysis *analysis) {
    return fact_flag(fact_of(analysis, ERROR_FACT), "is_loading");
}

const char *phrase_arena_user(const struct analysis *analysis) {
    const char *operator= arena_error_says(analysis, "operator");
    const char *node = arena_error_says(analysis, "node");
    if (!operator)
        return arena_was_loading(analysis) ? "Loading the model" : "The session";
    return node ? phrase("The %s node %s", operator, node) : phrase("A node of type %s", operator);
}
