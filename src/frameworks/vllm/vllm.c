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

/* Those that are asked ON_REQUEST measure what is missing themselves, or need no shortage. */
static const struct rule reservation = {"reservation", &vllm_reservation_cause, ON_REQUEST, false};
#define KV_CACHE OWN_RULE("kv-cache", vllm_kv_cache_cause, ON_REQUEST)
#define WORKING_SET OWN_LAST_RESORT("working-set", vllm_working_set_cause, ON_REQUEST)

static const struct rule *const at_a_check[] = {
    RULES_OF_THE_HOST, OWN_RULE("other-process", vllm_other_process_cause, ON_REQUEST),
    &reservation,      KV_CACHE,
    &unknown_rule,     NULL};

static const struct rule *const at_its_own_cap[] = {RULES_OF_THE_HOST, &growth_rule,  &reservation,
                                                    WORKING_SET,       &unknown_rule, NULL};

static const struct rule *const while_serving[] = {
    RULES_OF_THE_HOST,     &allocator_cap_rule, &growth_rule,
    &other_process_rule,   &reservation,        WORKING_SET,
    &sibling_process_rule, &unknown_rule,       NULL};

/* Each layer and each graph leaves more in use, which is no growth. */
static const struct rule *const while_starting[] = {
    RULES_OF_THE_HOST,
    &allocator_cap_rule,
    OWN_RULE("waking", vllm_waking_cause, ON_REQUEST),
    &other_process_rule,
    OWN_RULE("weights", vllm_weights_cause, ON_REQUEST),
    KV_CACHE,
    OWN_RULE("private-pool", vllm_private_pool_cause, ON_SHORTAGE),
    &reservation,
    WORKING_SET,
    &sibling_process_rule,
    &unknown_rule,
    NULL};

/* A trainer that shares vLLM's process has the general rules, with vLLM's own for the cache. */
static const struct rule *const *beside_a_trainer(struct analysis *analysis) {
#define LISTED(file, name, occasion) &file##_rule,
    static const struct rule *const general[] = {CAUSES(LISTED) LAST_RESORTS(LISTED) NULL};
    const struct rule **list = analysis_own(analysis, g_memdup2(general, sizeof general), g_free);
    for (const struct rule **rule = list; *rule; rule++)
        if (*rule == &reservation_rule)
            *rule = &reservation;
    return list;
}

static const struct rule *const *rules(struct analysis *analysis) {
    if (!analysis->request)
        return NULL;
    struct server server = server_of(analysis);
    if (phase_is_check(server.phase))
        return at_a_check;
    if (server.is_at_own_cap)
        return at_its_own_cap;
    if (!server.has_settings || !server.device)
        return NULL;
    if (server.phase == PHASE_NONE)
        return server.cache_held ? beside_a_trainer(analysis) : NULL;
    return server.phase == PHASE_SERVING ? while_serving : while_starting;
}

static const char *caveat(const struct refusal *failure) {
    const struct program_facts *facts = failure->naming ? failure->naming->facts : NULL;
    FOR_EACH(const struct fact, fact, program_facts_of_kind(facts, "vllm"))
        if (fact_text(fact, "max_num_batched_tokens"))
            return NULL;
    return phase_at(failure) ? "vLLM's settings could not be read, so the advice is more general."
                             : NULL;
}

const struct framework vllm_framework = {
    .key = "vllm",
    .name = "vLLM",
    .words = {.block = "tensor",
              .cache = "PyTorch's cache",
              .set_device = "cudaSetDevice(local_rank)"},
    .landmarks = landmarks,
    .rules = rules,
    .caveat = caveat,
};
