#include "frameworks/ggml/ggml.h"

#include "causes/rules.h"
#include "frameworks/ggml/stacks.h"
#include "frameworks/ggml/waiting.h"

extern const struct cause ggml_weights_cause, ggml_kv_cache_cause, ggml_compute_buffer_cause,
    ggml_scratch_pool_cause;

/* A model's layers are all alike, which the general rules would take for growth or a reservation.
 */
static const struct rule *const own_rules[] = {
    RULES_OF_THE_HOST,
    &idle_cache_rule,
    &other_process_rule,
    OWN_RULE("weights", ggml_weights_cause, ON_SHORTAGE),
    OWN_RULE("kv-cache", ggml_kv_cache_cause, ON_SHORTAGE),
    OWN_RULE("compute-buffer", ggml_compute_buffer_cause, ON_SHORTAGE),
    OWN_RULE("scratch-pool", ggml_scratch_pool_cause, ON_SHORTAGE),
    &spilled_rule,
    &working_set_rule,
    &sibling_process_rule,
    &unknown_rule,
    NULL,
};

static bool is_llamas(const struct analysis *analysis, struct trace_site site) {
    return purpose_in(catalog_native_stack(analysis->catalog, site.native_stack)).is_llamas;
}

/* Where it is not hooked, its buffers are told by their stacks. */
static bool is_mostly_llamas(const struct analysis *analysis) {
    const struct inventory *device = analysis->device;
    if (!device || device->has_pool)
        return device && device->usage->framework == &ggml_framework;
    const struct allocation *largest = device->live->len ? device->live->pdata[0] : NULL;
    return largest && is_llamas(analysis, largest->site);
}

static const struct rule *const *rules(struct analysis *analysis) {
    const struct refusal *request = analysis->request;
    if (request && request->pool)
        return NULL;
    return (request && is_llamas(analysis, request->site)) || is_mostly_llamas(analysis) ? own_rules
                                                                                         : NULL;
}

const struct framework ggml_framework = {
    .key = TRACE_FRAMEWORK_GGML,
    .name = "llama.cpp",
    .words = {.block = "tensor",
              .cache = "ggml's buffers",
              .set_device = "cudaSetDevice(local_rank)"},
    .binaries = LIST("libggml"),
    .read_operation = read_ggml_operation,
    .may_skip_frees = true,
    .keeps_nothing_idle = true,
    .rules = rules,
    .only_waits = llama_only_waits,
};
