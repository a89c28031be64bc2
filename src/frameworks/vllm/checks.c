#include "frameworks/vllm/checks.h"

#include "frameworks/vllm/budget.h"
#include "frameworks/vllm/flags.h"
#include "measure/tenants.h"
#include "measure/thresholds.h"

#define SIZING_SLACK (64 * MIB) /* the cache is made of whole blocks and pages */

static bool is_known(const struct server *server) { return server->has_settings && server->device; }

/* What it found for the cache, which is less than nothing if the rest exceeds its budget. */
static int64_t available(const struct server *server) {
    const int64_t most = 1LL << 48;
    int64_t bytes = g_ascii_strtoll(server_text(server, "available_memory") ?: "", NULL, 10);
    return CLAMP(bytes, -most, most);
}

uint64_t check_needed(const struct server *server) {
    bool is_estimable = server->has_settings && server_number(server, "num_hidden_layers");
    return server_number(server, "needed_memory")
               ?: (is_estimable ? sequence_bytes(server, server->settings.max_model_len) : 0);
}

uint64_t check_missing(const struct server *server) {
    if (!is_known(server))
        return 0;
    if (server->phase == PHASE_CHECKING_FREE)
        return bytes_less(budget_for(server, server->settings.utilization, 0), server->room);
    return (uint64_t)MAX((int64_t)check_needed(server) - available(server), 0);
}

/* What the cache would have in the end. An extensible one is checked first against the whole
 * utilization, and again once the margin and warm-up have had their part. */
static uint64_t cache_under(const struct server *server, double utilization) {
    const struct settings *now = &server->settings;
    if (server->fixed_cache_bytes || server->fixed_cache_blocks)
        return (uint64_t)MAX(available(server), 0);
    uint64_t step = server->peak ?: step_bytes(server, now);
    bool is_first_of_two =
        server->is_extensible && g_strcmp0(server_text(server, "after_warmup"), "True") != 0;
    uint64_t checked = is_first_of_two ? (uint64_t)(now->utilization * (double)server->capacity)
                                       : budget_for(server, now->utilization, step);
    uint64_t to_come = SIZING_SLACK + (is_first_of_two ? warm_up_bytes(now, step) : 0);
    uint64_t taken = (uint64_t)MAX((int64_t)(checked + to_come) - available(server), 0);
    return bytes_less(budget_for(server, utilization, step), taken);
}

bool check_blames_others(const struct server *server) {
    if (!is_known(server) || server->device != server->analysis->device)
        return false;
    uint64_t strangers = server->others;
    FOR_EACH(const struct tenant, tenant, tenants_of(server->analysis))
        if (tenant->state != server->analysis->state)
            strangers = bytes_less(strangers, tenant->bytes);
    if (server->phase == PHASE_CHECKING_FREE)
        return strangers >= check_missing(server) &&
               is_share(strangers, server->capacity, STRANGERS_NOTABLE_SHARE);
    struct server alone = *server;
    alone.room += strangers;
    uint64_t gain = budget_for(&alone, server->settings.utilization, server->peak) -
                    budget_for(server, server->settings.utilization, server->peak);
    return is_share(strangers, server->capacity, STRANGERS_ROOT_SHARE) &&
           g_strcmp0(server_text(server, "after_warmup"), "True") == 0 &&
           gain >= check_missing(server);
}

/* Not in proportion, since a sliding window or a recurrent state does not grow with the length. */
static uint64_t length_for(const struct server *server, uint64_t cache) {
    uint64_t longest = server->settings.max_model_len, needed = check_needed(server);
    uint64_t estimate = server_number(server, "estimated_max_len");
    if (!estimate || estimate >= longest || !check_missing(server))
        return length_within(server, cache);
    double token = (double)check_missing(server) / (double)(longest - estimate);
    return round_length(bytes_less(longest, (uint64_t)((double)bytes_less(needed, cache) / token)));
}

/* The least that holds the longest sequence, or 0. */
static double sufficient_utilization(const struct server *server) {
    double most = most_utilization(server) + UTILIZATION_STEP / 2;
    for (int steps = (int)(server->settings.utilization / UTILIZATION_STEP) + 1;
         steps * UTILIZATION_STEP < most; steps++)
        if (cache_under(server, steps * UTILIZATION_STEP) >= check_needed(server))
            return steps * UTILIZATION_STEP;
    return 0;
}

static void advise_on_cache(const struct server *server, struct finding *finding) {
    uint64_t cache = cache_under(server, server->settings.utilization);
    uint64_t length = length_for(server, cache), longest = server->settings.max_model_len;
    double utilization =
        server_text(server, "available_memory") ? sufficient_utilization(server) : 0;
    if (utilization > 0)
        advise_flag(finding, utilization_remedy(utilization), "that holds one");
    if (length >= MIN(LEAST_CONTEXT, longest / 2) && length && length < longest)
        advise_flag(finding, length_remedy(length), "about the longest that fits");
    if (!finding->remedies->len && !advise_fitting(server, server->weights, finding))
        advise(finding, REMEDY(SMALLER_MODEL), "Use a smaller model, or a larger card.");
    if (cache >= check_needed(server) / 2 &&
        g_strcmp0(server_text(server, "cache_dtype"), "auto") == 0)
        advise_flag(finding,
                    with_flag(REMEDY(QUANTIZE_CACHE, .value = "fp8"), "--kv-cache-dtype", "fp8"),
                    NULL);
}

static void explain_cache(const struct server *server, struct finding *finding) {
    uint64_t left = server_number(server, "available_memory"), needed = check_needed(server);
    finding->summary = phrase("One sequence of %s needs %s of KV cache, and %s left %s.",
                              phrase_count(server->settings.max_model_len, "token"),
                              server_text(server, "needed_memory") ? phrase_bytes(needed)
                              : needed ? phrase("up to %s", phrase_estimate(needed))
                                       : "some",
                              phrase_cache_setting(server),
                              left                                      ? phrase_bytes(left)
                              : server_text(server, "available_memory") ? "none"
                                                                        : "less");
    add_evidence(finding, "The weights take %s%s.", phrase_bytes(server->weights),
                 server->peak ? phrase(", and it keeps %s for a step", phrase_bytes(server->peak))
                              : "");
    uint64_t later = bytes_less(left, cache_under(server, server->settings.utilization));
    if (later > SIZING_SLACK)
        add_evidence(finding, "Warm-up would take about %s more, which its error's estimate omits.",
                     phrase_estimate(later));
    advise_on_cache(server, finding);
}

static void explain_free(const struct server *server, struct finding *finding) {
    double utilization = most_utilization(server);
    finding->summary = phrase(
        "--gpu-memory-utilization %g asks for %s, a share of the whole card, and %s was free.",
        server->settings.utilization,
        phrase_bytes(budget_for(server, server->settings.utilization, 0)),
        phrase_bytes(server->device->ledger.free));
    if (utilization > 0)
        advise_flag(finding, utilization_remedy(utilization),
                    phrase("the model and its cache then have to fit in %s",
                           phrase_estimate(budget_for(server, utilization, 0))));
}

static void explain_without_figures(const struct server *server, struct finding *finding) {
    if (server->phase == PHASE_CHECKING_FREE) {
        finding->summary = "Less of the card was free than --gpu-memory-utilization asks for.";
        advise(finding, REMEDY(MEMORY_FRACTION), "Lower that to the share which is free.");
    } else {
        finding->summary = "What was left for the KV cache does not hold the longest sequence.";
        advise(finding, REMEDY(SHORTER_CONTEXT),
               "Lower --max-model-len, or raise --gpu-memory-utilization if the card has room.");
    }
}

void explain_check(const struct server *server, struct finding *finding) {
    finding->title = "vLLM declined to start";
    if (!is_known(server))
        explain_without_figures(server, finding);
    else if (server->phase == PHASE_CHECKING_FREE)
        explain_free(server, finding);
    else
        explain_cache(server, finding);
    describe_others(server, finding);
}
