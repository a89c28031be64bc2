/* The buffer for one microbatch's intermediate tensors is too large. */
#include "frameworks/ggml/buffer_cause.h"

DETECT_BLAME_ON(ROLE_COMPUTE_BUFFER)

static void explain(struct analysis *analysis, const struct figures *figures,
                    struct finding *finding) {
    static const enum lever levers[] = {LEVER_NONE,   LEVER_MICROBATCH,         LEVER_CONTEXT,
                                        LEVER_LAYERS, LEVER_CONTEXT_AND_LAYERS, LEVER_END};
    const struct blame *blame = &figures->blame;
    const struct options *options = &blame->attempt->options;
    const char *batch = blame->attempt->is_companion
                            ? ""
                            : phrase(" for %" PRIu64 " tokens at a time%s", options->microbatch,
                                     options->has_flash ? "" : ", without flash attention,");
    finding->headline = "the compute buffer does not fit";
    finding->summary = phrase("The compute buffer%s needs %s. %s", batch,
                              phrase_bytes(figures->bytes), phrase_shortage(shortage_of(analysis)));
    explain_attempt(analysis, blame, levers, finding);
}

DEFINE_CAUSE(ggml_compute_buffer, FIGURE(bytes));
