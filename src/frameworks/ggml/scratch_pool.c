/* Everything loaded, and left too little for what kernels take as they run. */
#include "frameworks/ggml/buffer_cause.h"

DETECT_BLAME_ON(ROLE_SCRATCH_POOL)

static void explain(struct analysis *analysis, const struct figures *figures,
                    struct finding *finding) {
    static const enum lever levers[] = {
        LEVER_NONE, LEVER_CONTEXT, LEVER_MICROBATCH, LEVER_LAYERS, LEVER_CONTEXT_AND_LAYERS,
        LEVER_END};
    const struct blame *blame = &figures->blame;
    const char *what =
        blame->attempt->is_cudas_own
            ? "llama.cpp's buffers left almost nothing."
            : phrase("The model loaded, but as it ran, ggml's scratch pool had to grow to %s.",
                     phrase_bytes(figures->bytes));
    finding->headline = "no room was left for scratch space";
    finding->summary = phrase("%s %s", what, phrase_shortage(shortage_of(analysis)));
    explain_attempt(analysis, blame, levers, finding);
}

DEFINE_CAUSE(ggml_scratch_pool, FIGURE(bytes));
