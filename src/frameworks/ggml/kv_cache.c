/* The context is too long: its KV cache does not fit, or leaves no room for the compute buffer. */
#include "frameworks/ggml/buffer_cause.h"

DETECT_BLAME_ON(ROLE_KV_CACHE)

static void explain(struct analysis *analysis, const struct figures *figures,
                    struct finding *finding) {
    static const enum lever levers[] = {LEVER_NONE,    LEVER_CONTEXT, LEVER_QUANTISE,
                                        LEVER_EXPERTS, LEVER_LAYERS,  LEVER_CONTEXT_AND_LAYERS,
                                        LEVER_END};
    const struct blame *blame = &figures->blame;
    bool was_refused = blame->attempt->refused.role == ROLE_KV_CACHE;
    finding->headline = was_refused ? "the KV cache does not fit"
                                    : "the KV cache leaves no room for the compute buffer";
    finding->summary = phrase("The KV cache%s %s %s here. %s", phrase_for_tokens(blame),
                              was_refused ? "needs" : "takes", phrase_bytes(figures->bytes),
                              phrase_shortage(shortage_of(analysis)));
    explain_attempt(analysis, blame, levers, finding);
}

DEFINE_CAUSE(ggml_kv_cache, FIGURE(bytes));
