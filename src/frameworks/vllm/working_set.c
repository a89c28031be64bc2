/* A step is too large for what the weights leave, whatever the size of the KV cache. */
#include "causes/cause.h"
#include "frameworks/vllm/flags.h"

struct figures {
    uint64_t missing;
    uint64_t in_use, saved; /* nothing is saved for a backward pass */
    struct server server;
};

static enum weight detect(struct analysis *analysis, struct figures *figures) {
    struct server server = server_of(analysis);
    *figures =
        (struct figures){server_missing(&server), analysis->device->ledger.in_pools, 0, server};
    bool is_in_step = server.phase == PHASE_PROFILING || server.phase == PHASE_WARMING_UP ||
                      server.phase == PHASE_SERVING;
    return is_in_step && figures->missing && server.has_settings ? ROOT : ABSENT;
}

static const char *phrase_phase(enum phase phase) {
    switch (phase) {
    case PHASE_PROFILING:
        return "vLLM was trying its largest step, before it made the KV cache";
    case PHASE_WARMING_UP:
        return "vLLM was warming up";
    default:
        return "vLLM was serving";
    }
}

static void explain(struct analysis *analysis, const struct figures *figures,
                    struct finding *finding) {
    const struct server *server = &figures->server;
    const struct settings *settings = &server->settings;
    finding->headline = "a step is too large";
    finding->summary = phrase(
        "%s. %s did not fit beside %s of weights.", phrase_phase(server->phase),
        is_for_sampling(analysis->request)
            ? phrase("Sampling for up to %s", phrase_count(settings->max_num_seqs, "sequence"))
            : phrase("A step of up to %s", phrase_count(settings->max_num_batched_tokens, "token")),
        phrase_bytes(server->weights));
    add_evidence(finding, "%s", phrase_missing(server));
    describe_others(server, finding);
    if (!advise_fitting(server, server->weights, finding))
        advise(finding, REMEDY(SMALLER_MODEL), "Use a smaller model, or a larger card.");
    if (server->phase == PHASE_PROFILING)
        add_will_not_help(finding, "--gpu-memory-utilization alone: it sizes the KV cache, which "
                                   "was not made yet.");
}

DEFINE_CAUSE(vllm_working_set, FIGURE(missing), FIGURE(in_use), FIGURE(saved));
