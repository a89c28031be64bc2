/* The KV cache that the settings ask for does not fit, or the one that fits holds no whole
 * sequence. */
#include "causes/cause.h"
#include "frameworks/vllm/budget.h"
#include "frameworks/vllm/checks.h"
#include "frameworks/vllm/flags.h"

struct figures {
    uint64_t missing, bytes;
    struct server server;
};

static enum weight detect(struct analysis *analysis, struct figures *figures) {
    struct server server = figures->server = server_of(analysis);
    if (server.phase == PHASE_CHECKING_CACHE) {
        figures->bytes = check_needed(&server) ?: UNKNOWN_BYTES;
        figures->missing = check_missing(&server) ?: UNKNOWN_BYTES;
        return check_blames_others(&server) ? ABSENT : ROOT;
    }
    if (server.phase != PHASE_MAKING_CACHE || !shortage_of(analysis))
        return ABSENT;
    figures->bytes = MAX(server.cache_wanted, server.cache_held + analysis->request->bytes);
    figures->missing = bytes_less(figures->bytes, server.cache_held + shortage_of(analysis)->free)
                           ?: shortage_of(analysis)->missing;
    return ROOT;
}

static void explain(struct analysis *analysis, const struct figures *figures,
                    struct finding *finding) {
    const struct server *server = &figures->server;
    if (server->phase == PHASE_CHECKING_CACHE) {
        finding->headline = "no room for the longest sequence's KV cache";
        explain_check(server, finding);
        return;
    }
    finding->headline = "the KV cache does not fit";
    finding->summary =
        phrase("Under %s the KV cache takes %s%s, which is %s too much beside %s of weights.",
               phrase_cache_setting(server), server->cache_wanted ? "" : "at least ",
               phrase_bytes(figures->bytes), phrase_bytes(figures->missing),
               phrase_bytes(server->weights));
    describe_others(server, finding);
    uint64_t step = step_bytes(server, &server->settings);
    uint64_t to_come =
        step + warm_up_bytes(&server->settings, step) + driver_slack(server->capacity);
    struct smaller_cache smaller =
        cache_smaller_by(server, figures->bytes, figures->missing + to_come);
    if (smaller.frees)
        advise_smaller_cache(server, smaller, finding);
    else
        advise(finding, REMEDY(SMALLER_MODEL), "Use a smaller model, or a larger card.");
    add_will_not_help(finding,
                      "--max-model-len alone: the cache takes the same room whatever it is.");
}

DEFINE_CAUSE(vllm_kv_cache, FIGURE(missing), FIGURE(bytes));
