#include "frameworks/vllm/vllm.h"

#include "causes/rules.h"
#include "frameworks/vllm/server.h"
#include "measure/program.h"
#include "tensors/activity.h"

extern const struct cause vllm_waking_cause, vllm_other_process_cause, vllm_weights_cause,
    vllm_kv_cache_cause, vllm_private_pool_cause, vllm_reservation_cause, vllm_working_set_cause;

static const struct landmark landmarks[] = {
    {"/vllm/v1/worker/extensible_kv_cache.py", NULL, DOING_CACHE},
    {"/vllm/v1/worker/", "allocate_kv_cache", DOING_CACHE},
    {"/vllm/v1/worker/", "_allocate_kv_cache", DOING_CACHE},
    {"/vllm/v1/worker/", "_allocate_kv_cache_tensors", DOING_CACHE},
    {"/vllm/worker/cache_engine.py", "_allocate_kv_cache", DOING_CACHE},
    {"/vllm/model_executor/model_loader/", NULL, DOING_WEIGHTS},
    {0},
};

/* These are asked ON_REQUEST, since neither its checks nor its cap make a shortage. */
#define RESERVATION OWN_RULE("reservation", vllm_reservation_cause, ON_REQUEST)
#define WEIGHTS OWN_RULE("weights", vllm_weights_cause, ON_REQUEST)
#define KV_CACHE OWN_RULE("kv-cache", vllm_kv_cache_cause, ON_REQUEST)
#define WORKING_SET OWN_LAST_RESORT("working-set", vllm_working_set_cause, ON_REQUEST)

static const struct rule *const at_a_check[] = {
    RULES_OF_THE_HOST, OWN_RULE("other-process", vllm_other_process_cause, ON_REQUEST),
    RESERVATION,       KV_CACHE,
    &unknown_rule,     NULL};

static const struct rule *const at_its_own_cap[] = {RULES_OF_THE_HOST, RESERVATION, WORKING_SET,
                                                    &unknown_rule, NULL};

static const struct rule *const at_a_refusal[] = {
    RULES_OF_THE_HOST,
    &allocator_cap_rule,
    OWN_RULE("waking", vllm_waking_cause, ON_REQUEST),
    &other_process_rule,
    WEIGHTS,
    KV_CACHE,
    OWN_RULE("private-pool", vllm_private_pool_cause, ON_SHORTAGE),
    RESERVATION,
    WORKING_SET,
    &sibling_process_rule,
    &unknown_rule,
    NULL};

static const struct rule *const *rules(struct analysis *analysis) {
    if (!analysis->request)
        return NULL;
    struct server server = server_of(analysis);
    if (phase_is_check(server.phase))
        return at_a_check;
    if (server.is_at_own_cap)
        return at_its_own_cap;
    return server.phase && server.has_settings && server.device ? at_a_refusal : NULL;
}

const struct framework vllm_framework = {
    .key = "vllm",
    .name = "vLLM",
    .words = {.block = "tensor",
              .cache = "PyTorch's cache",
              .set_device = "cudaSetDevice(local_rank)"},
    .landmarks = landmarks,
    .rules = rules,
};
