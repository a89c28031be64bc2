/* There was no room for the CUDA graphs, whose memory serves nothing else. */
#include "causes/cause.h"
#include "frameworks/vllm/flags.h"

#define GRAPHS_TO_COME                                                                             \
    (2 * GIB) /* capture stops at its first refusal, so its whole need is unknown */

struct figures {
    uint64_t idle;
    struct server server;
};

static enum weight detect(struct analysis *analysis, struct figures *figures) {
    *figures = (struct figures){analysis->layout->private_idle, server_of(analysis)};
    return figures->server.phase == PHASE_CAPTURING ? ROOT : ABSENT;
}

static void explain(struct analysis *analysis, const struct figures *figures,
                    struct finding *finding) {
    const struct server *server = &figures->server;
    finding->headline = "its CUDA graphs do not fit";
    finding->summary =
        phrase("vLLM was capturing CUDA graphs, which keep memory to themselves, beside %s of "
               "weights and %s of KV cache.",
               phrase_bytes(server->weights), phrase_bytes(server->cache_held));
    add_evidence(finding, "%s", phrase_missing(server));
    describe_others(server, finding);
    advise_flag(finding, eager_remedy(), "decoding gets slower");
    struct smaller_cache smaller =
        cache_smaller_by(server, server->cache_held, shortage_of(analysis)->cure + GRAPHS_TO_COME);
    if (smaller.frees)
        advise_smaller_cache(server, smaller, finding);
}

DEFINE_CAUSE(vllm_private_pool, FIGURE(idle));
