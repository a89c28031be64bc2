#include "frameworks/onnxruntime/onnxruntime.h"

#include "causes/rules.h"

extern const struct cause onnxruntime_allocator_cap_cause, onnxruntime_doubling_arena_cause,
    onnxruntime_growth_cause, onnxruntime_working_set_cause;

static const struct rule *const own_rules[] = {
    RULES_OF_THE_HOST,
    OWN_RULE("allocator-cap", onnxruntime_allocator_cap_cause, ON_REQUEST),
    &idle_cache_rule,
    OWN_RULE("growth", onnxruntime_growth_cause, ON_SHORTAGE),
    &growth_rule,
    &reservation_rule,
    &wrong_device_rule,
    &other_process_rule,
    OWN_RULE("doubling-arena", onnxruntime_doubling_arena_cause, ON_SHORTAGE),
    &spilled_rule,
    OWN_LAST_RESORT("working-set", onnxruntime_working_set_cause, ON_SHORTAGE),
    &working_set_rule,
    &sibling_process_rule,
    &unknown_rule,
    NULL,
};

static const struct rule *const *rules(struct analysis *analysis) {
    const struct pool *pool = analysis->request ? analysis->request->pool : NULL;
    return pool && pool->framework == &onnxruntime_framework ? own_rules : NULL;
}

const struct framework onnxruntime_framework = {
    .key = TRACE_FRAMEWORK_ONNXRUNTIME,
    .name = "onnxruntime",
    .words = {.block = "tensor",
              .cache = "onnxruntime's arena",
              .set_device = "the CUDA provider's option \"device_id\": local_rank"},

    .binary = "/libonnxruntime_providers_cuda",
    .allocator_binary = "/libonnxruntime_providers_cuda",
    .binaries = LIST("libonnxruntime", "onnxruntime_pybind11"),
    .package = "onnxruntime",

    .hides_blocks = true,
    .rules = rules,
};
