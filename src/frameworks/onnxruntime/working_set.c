/* The model, or its run on this input, needs more than the card has. */
#include "causes/cause.h"
#include "frameworks/onnxruntime/arena.h"

struct figures {
    uint64_t in_use;
    uint64_t saved; /* nothing is, with no backward pass */
};

static enum weight detect(struct analysis *analysis, struct figures *figures) {
    figures->in_use = arena_bytes(analysis);
    return is_share_of_card(analysis, figures->in_use + analysis->request->bytes, FULL_SHARE)
               ? ROOT
               : ABSENT;
}

static void explain(struct analysis *analysis, const struct figures *figures,
                    struct finding *finding) {
    bool was_loading = arena_was_loading(analysis);
    const char *lacking = phrase_bytes(shortage_of(analysis)->cure);
    finding->headline =
        was_loading ? "the model's weights do not fit" : "this input needs more than the card has";
    finding->summary =
        phrase("%s needed %s, beside the %s that onnxruntime held.", phrase_arena_user(analysis),
               phrase_bytes(analysis->request->bytes), phrase_bytes(figures->in_use));
    add_evidence(finding, "%s", phrase_shortage(shortage_of(analysis)));
    if (was_loading)
        advise(finding, REMEDY(SMALLER_MODEL),
               "Use a float16 or quantised export of the model, or drop other sessions first: it "
               "takes at least %s less to fit.",
               lacking);
    else
        advise(finding, REMEDY(BATCH),
               "Run it on a smaller batch or input: it has to take at least %s less.", lacking);
    add_will_not_help(finding, "gpu_mem_limit: it only makes the arena give up sooner.");
}

DEFINE_CAUSE(onnxruntime_working_set, FIGURE(in_use), FIGURE(saved));
