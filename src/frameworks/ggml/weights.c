/* The layers that were put on the card do not fit, or leave no room for a context. */
#include "frameworks/ggml/buffer_cause.h"

DETECT_BLAME_ON(ROLE_PARAMETER)

static void explain(struct analysis *analysis, const struct figures *figures,
                    struct finding *finding) {
    static const enum lever levers[] = {LEVER_NONE, LEVER_LAYERS, LEVER_EXPERTS,
                                        LEVER_CONTEXT_AND_LAYERS, LEVER_END};
    const struct blame *blame = &figures->blame;
    const struct attempt *attempt = blame->attempt;
    const char *whose = attempt->refused.is_projector ? "projector's"
                        : attempt->refused.is_adapter ? "adapter's"
                        : attempt->is_companion       ? "draft model's"
                                                      : "model's";
    const char *shortage = phrase_shortage(shortage_of(analysis));
    if (attempt->refused.role == ROLE_PARAMETER) {
        finding->headline = phrase("the %s weights do not fit", whose);
        finding->summary = phrase(
            "The %s weights need %s here. %s", whose,
            phrase_bytes(attempt->refused.is_adapter ? analysis->request->bytes : figures->bytes),
            shortage);
    } else {
        finding->headline = "the weights leave no room for a context";
        finding->summary =
            phrase("The weights take %s of the card, so even a short context does not fit. %s",
                   phrase_bytes(figures->bytes), shortage);
    }
    explain_attempt(analysis, blame, levers, finding);
}

DEFINE_CAUSE(ggml_weights, FIGURE(bytes));
