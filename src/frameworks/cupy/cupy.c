#include "frameworks/cupy/cupy.h"

#include "causes/rules.h"
#include "frameworks/cupy/limit.h"

extern const struct cause cupy_allocator_cap_cause, cupy_fragmentation_cause;

static const struct rule *const own_rules[] = {
    RULES_OF_THE_HOST,
    &idle_cache_rule,
    &growth_rule,
    OWN_RULE("allocator-cap", cupy_allocator_cap_cause, ON_ANY_SHORTAGE),
    &reservation_rule,
    &wrong_device_rule,
    &other_process_rule,
    &concurrent_temporaries_rule,
    OWN_RULE("fragmentation", cupy_fragmentation_cause, ON_SHORTAGE),
    &oversized_tensor_rule,
    &spilled_rule,
    &working_set_rule,
    &sibling_process_rule,
    &unknown_rule,
    NULL,
};

static const struct rule *const *rules(struct analysis *analysis) {
    const struct pool *pool = analysis->request ? analysis->request->pool : NULL;
    return pool && pool->framework == &cupy_framework ? own_rules : NULL;
}

const struct framework cupy_framework = {
    .key = TRACE_FRAMEWORK_CUPY,
    .name = "CuPy",
    .words = {.block = "array",
              .cache = "CuPy's pool",
              .set_device = "cupy.cuda.Device(local_rank).use()",
              .flush = "cupy.get_default_memory_pool().free_all_blocks()",
              .flush_short = "free_all_blocks()"},

    .binary = "/cupy/cuda/",
    .allocator_binary = "/cupy/cuda/memory.",
    .package = "cupy",
    .variables = LIST(CUPY_LIMIT_VARIABLE),

    .may_skip_frees = true, /* once the pool itself has been dropped */
    .block_unit = 512,
    .cap = cupy_limit_from_environment,
    .rules = rules,
};
