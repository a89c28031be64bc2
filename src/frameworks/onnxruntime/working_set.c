/* The model, or its run on this input, needs more than the card has. */
#include "causes/cause.h"
#include "frameworks/onnxruntime/arena.h"
#include "frameworks/onnxruntime/options.h"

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

/* A run of a smaller input leaves regions that no larger tensor can use. The trace does not show
 * where one run ends, so they may as well be this run's. */
static uint64_t in_smaller_regions(const struct analysis *analysis) {
    const struct refusal *request = analysis->request;
    g_autoptr(GPtrArray) regions = arena_regions(analysis);
    uint64_t bytes = 0;
    FOR_EACH(const struct allocation, region, regions)
        if (region->bytes < request->bytes &&
            region->site.python_stack == request->site.python_stack)
            bytes += region->bytes;
    return bytes;
}

/* How much of the arena is in use is not known, so neither is how much less would do. */
static void advise_on_run(struct analysis *analysis, struct finding *finding) {
    uint64_t smaller = in_smaller_regions(analysis);
    bool doubles = arena_doubles(analysis);
    finding->headline = "this input needs more than the card has";
    if (smaller >= shortage_of(analysis)->missing) {
        finding->headline = "onnxruntime's arena has filled the card";
        add_evidence(finding, "%s of the arena is in regions that are too small for this request.",
                     phrase_bytes(smaller));
        advise_shrinking("If smaller inputs ran before,", analysis->device->where, smaller,
                         finding);
    }
    advise(finding, REMEDY(BATCH, .is_in_plan = doubles), "Run it on a smaller batch or input.");
    if (doubles)
        advise_exact_growth(finding, 0, true);
}

static void explain(struct analysis *analysis, const struct figures *figures,
                    struct finding *finding) {
    finding->summary = phrase("%s needed %s%s. %s", phrase_arena_user(analysis),
                              phrase_bytes(analysis->request->bytes),
                              figures->in_use ? phrase(", beside the %s that onnxruntime held",
                                                       phrase_bytes(figures->in_use))
                                              : "",
                              phrase_shortage(shortage_of(analysis)));
    if (arena_was_loading(analysis)) {
        finding->headline = "the model's weights do not fit";
        advise(finding, REMEDY(SMALLER_MODEL),
               "Use a float16 or quantised export of the model, or a larger card.");
    } else {
        advise_on_run(analysis, finding);
    }
    add_will_not_help(finding, "gpu_mem_limit: it only makes the arena give up sooner.");
}

DEFINE_CAUSE(onnxruntime_working_set, FIGURE(in_use), FIGURE(saved));
