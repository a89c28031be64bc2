/* vLLM sets aside too much of the card: more than is free, or so much that its work has no room. */
#include "causes/cause.h"
#include "frameworks/vllm/budget.h"
#include "frameworks/vllm/checks.h"
#include "frameworks/vllm/flags.h"

/* The trace ends at the first refusal, and tensors of that size tend to follow it. */
enum { REQUESTS_TO_FOLLOW = 3 };

struct figures {
    uint64_t missing, set_aside;
    unsigned blocks;
    double fraction, fitting_fraction;
    struct smaller_cache smaller;
    struct server server;
};

static enum weight detect_at_check(const struct server *server, struct figures *figures) {
    figures->set_aside = server->has_settings && server->device
                             ? budget_for(server, server->settings.utilization, 0)
                             : UNKNOWN_BYTES;
    figures->missing = check_missing(server) ?: UNKNOWN_BYTES;
    figures->fitting_fraction = server->device ? most_utilization(server) : 0;
    return check_blames_others(server) ? ABSENT : ROOT;
}

static enum weight detect(struct analysis *analysis, struct figures *figures) {
    const struct server *server = &figures->server;
    figures->server = server_of(analysis);
    figures->fraction = server->has_settings ? server->settings.utilization : 0;
    if (server->phase == PHASE_CHECKING_FREE)
        return detect_at_check(server, figures);
    bool has_cache = server->phase == PHASE_SERVING || server->phase == PHASE_NONE ||
                     (server->phase == PHASE_WARMING_UP && !server->is_extensible);
    figures->missing = has_cache ? server_missing(server) : 0;
    if (!figures->missing)
        return ABSENT;
    figures->set_aside = server->cache_held;
    figures->blocks = server->device->census.roles[ROLE_KV_CACHE].count;
    uint64_t least = figures->missing + driver_slack(server->capacity);
    uint64_t ample = least + REQUESTS_TO_FOLLOW * analysis->request->bytes;
    figures->smaller = cache_smaller_by(server, server->cache_held,
                                        MAX(least, MIN(ample, server->cache_held / 2)));
    figures->fitting_fraction = figures->smaller.utilization;
    /* No flag sizes the work of a trainer that shares the process. */
    bool has_no_step = server->phase == PHASE_NONE || !server->has_settings;
    return figures->smaller.frees || (has_no_step && server->is_at_own_cap) ? ROOT : ABSENT;
}

static void explain(struct analysis *analysis, const struct figures *figures,
                    struct finding *finding) {
    const struct server *server = &figures->server;
    if (server->phase == PHASE_CHECKING_FREE) {
        finding->headline = "it wants more of the card than is free";
        explain_check(server, finding);
        return;
    }
    finding->headline = "vLLM's KV cache left too little";
    finding->summary =
        phrase("The KV cache took %s, %s of the card, in advance%s.",
               phrase_bytes(figures->set_aside), phrase_share(figures->set_aside, server->capacity),
               server->has_settings ? phrase(", under %s", phrase_cache_setting(server)) : "");
    add_evidence(finding, "%s", phrase_missing(server));
    describe_others(server, finding);
    if (figures->smaller.frees)
        advise_smaller_cache(server, figures->smaller, finding);
    else
        advise(finding, REMEDY(USE_LESS, .number = (double)figures->missing),
               "Hold %s less at once: no cache that is of use leaves that much.",
               phrase_bytes(figures->missing));
    if (server->phase == PHASE_NONE)
        advise(finding, REMEDY(OFFLOAD, .frees = figures->set_aside),
               "Or give LLM() enable_sleep_mode=True, and call llm.sleep() before this work.");
    add_will_not_help(finding,
                      "--max-model-len alone: the cache takes the same room whatever it is.");
}

DEFINE_CAUSE(vllm_reservation, FIGURE(missing), FIGURE(set_aside), FIGURE(blocks), FIGURE(fraction),
             FIGURE(fitting_fraction));
