/* By default the arena grows by powers of two, and never gives anything back. */
#include "causes/cause.h"
#include "frameworks/onnxruntime/arena.h"
#include "frameworks/onnxruntime/options.h"

struct figures {
    uint64_t held;
    uint64_t perhaps_idle;
};

/* What is inside is not seen. This supposes tensors like the refused one, and that a region was
 * at least half full when it was made. */
static enum weight detect(struct analysis *analysis, struct figures *figures) {
    uint64_t tensor = analysis->request->bytes;
    if (!tensor || !arena_doubles(analysis))
        return ABSENT;
    g_autoptr(GPtrArray) regions = arena_regions(analysis);
    FOR_EACH(const struct allocation, region, regions) {
        figures->held += region->bytes;
        figures->perhaps_idle += MIN(region->bytes % tensor, region->bytes / 2);
    }
    return figures->perhaps_idle >= shortage_of(analysis)->missing ? ROOT : ABSENT;
}

static void explain(struct analysis *analysis, const struct figures *figures,
                    struct finding *finding) {
    finding->headline = "onnxruntime's arena doubles as it grows";
    finding->summary = phrase("The arena holds %s, in regions that it rounded up. By an estimate, "
                              "%s of that is idle.",
                              phrase_bytes(figures->held), phrase_estimate(figures->perhaps_idle));
    add_evidence(finding, "%s needed a new region. %s", phrase_arena_user(analysis),
                 phrase_shortage(shortage_of(analysis)));
    advise_exact_growth(finding, figures->perhaps_idle, false);
    if (!arena_was_loading(analysis))
        advise(finding, REMEDY(BATCH),
               "If that is not enough, run it on a smaller batch or input.");
}

DEFINE_CAUSE(onnxruntime_doubling_arena, FIGURE(held), FIGURE(perhaps_idle));
