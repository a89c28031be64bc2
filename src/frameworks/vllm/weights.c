/* The model's weights do not fit on the card, or leave too little of it to run in. */
#include "causes/cause.h"
#include "frameworks/vllm/budget.h"
#include "frameworks/vllm/flags.h"

#define WEIGHTS_SHARE_OF_RANK 0.7 /* of a card, which leaves room for a step and a cache */
enum { MOST_RANKS = 8 };

struct figures {
    uint64_t bytes, loaded;
    uint64_t missing;
    bool is_whole; /* `bytes` is an estimate of it all, and not just a floor */
    struct server server;
};

static bool is_same_weight(const struct allocation *block, const struct refusal *request) {
    return block->pool && block->site.python_stack == request->site.python_stack &&
           block->site.shape == request->site.shape;
}

/* Each layer makes the same weights, so the refused one has a twin in every layer before it, and
 * what lies between the first twin and now is that many whole layers. Returns 0 if that fails. */
static uint64_t estimate_from_layers(const struct server *server) {
    uint64_t twins = 0, between = 0, before = 0;
    size_t first = SIZE_MAX;
    FOR_EACH(const struct allocation, block, server->device->live)
        if (is_same_weight(block, server->analysis->request)) {
            twins++;
            first = MIN(first, block->offset);
        }
    FOR_EACH(const struct allocation, block, server->device->live)
        if (identity_in(server->analysis, block).role == ROLE_PARAMETER)
            *(block->offset >= first ? &between : &before) += block->bytes;
    uint64_t layers = server_number(server, "num_hidden_layers") / server->pipeline_ranks;
    /* Where only some layers have it, or some were offloaded, the twins count too few. */
    uint64_t passed =
        server_text(server, "layer") ? server_number(server, "layer") % MAX(layers, 1) : twins;
    if (!twins || twins >= layers || passed > twins + twins / 2 || server->settings.offloaded)
        return 0;
    uint64_t layer = between / twins;
    uint64_t embedding = server_number(server, "vocab_size") *
                         server_number(server, "hidden_size") *
                         server_number(server, "element_bytes") / server->tensor_ranks;
    bool has_head = g_strcmp0(server_text(server, "tie_word_embeddings"), "True") != 0 &&
                    server->pipeline_ranks == 1;
    return layers * layer + MAX(embedding, bytes_less(before, layer)) + (has_head ? embedding : 0);
}

static enum weight detect(struct analysis *analysis, struct figures *figures) {
    struct server server = server_of(analysis);
    *figures =
        (struct figures){server.weights, server.weights, server_missing(&server), true, server};
    if (!figures->missing)
        return ABSENT;
    if (server.phase == PHASE_LOADING) {
        uint64_t estimate = estimate_from_layers(&server);
        figures->bytes = MAX(estimate, server.weights + analysis->request->bytes);
        figures->is_whole = estimate;
        return ROOT;
    }
    struct settings settings;
    bool need_to_move = server.phase == PHASE_PROFILING &&
                        is_share(server.weights, server.room, WEIGHTS_SHARE_OF_RANK) &&
                        (!find_fitting_settings(&server, server.weights, &settings) ||
                         settings.offloaded > server.settings.offloaded);
    return need_to_move ? ROOT : ABSENT;
}

static void advise_more_cards(const struct server *server, uint64_t bytes,
                              struct finding *finding) {
    uint64_t ranks = 2 * server->tensor_ranks;
    while (ranks <= MOST_RANKS &&
           is_share(bytes * server->tensor_ranks / ranks, server->capacity, WEIGHTS_SHARE_OF_RANK))
        ranks *= 2;
    if (ranks > MOST_RANKS || server_number(server, "num_attention_heads") % ranks)
        return;
    advise_flag(finding,
                with_flag(REMEDY(SHARD, .number = (double)ranks), "--tensor-parallel-size",
                          phrase("%" PRIu64, ranks)),
                phrase("that takes %s", phrase_count(ranks * server->pipeline_ranks, "card")));
}

static void explain(struct analysis *analysis, const struct figures *figures,
                    struct finding *finding) {
    const struct server *server = &figures->server;
    const char *size =
        phrase("%s %s", figures->is_whole ? "about" : "at least", phrase_estimate(figures->bytes));
    if (server->phase == PHASE_LOADING) {
        finding->headline = "the model's weights do not fit";
        finding->summary =
            phrase("The weights take %s%s, and vLLM had %s for everything. It had loaded %s.", size,
                   server->tensor_ranks * server->pipeline_ranks > 1 ? " on each card" : "",
                   phrase_bytes(server->room), phrase_bytes(figures->loaded));
    } else {
        finding->headline = "the weights leave no room to run";
        finding->summary = phrase("The weights take %s of the %s that vLLM had, which leaves too "
                                  "little for even a small step and KV cache.",
                                  phrase_bytes(figures->bytes), phrase_bytes(server->room));
    }
    describe_others(server, finding);
    advise_fitting(server, figures->bytes, finding);
    advise_more_cards(server, figures->bytes, finding);
    advise(finding, REMEDY(SMALLER_MODEL), "%s a quantized checkpoint, or a smaller model.",
           finding->remedies->len ? "Or use" : "Use");
    add_will_not_help(finding, "--gpu-memory-utilization or --max-model-len alone: they size the "
                               "KV cache, which comes later.");
}

DEFINE_CAUSE(vllm_weights, FIGURE(missing), FIGURE(bytes), FIGURE(loaded));
