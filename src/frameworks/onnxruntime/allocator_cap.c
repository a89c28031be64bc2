/* The arena refused at gpu_mem_limit, without asking the driver. */
#include "causes/cause.h"
#include "frameworks/onnxruntime/arena.h"
#include "frameworks/onnxruntime/options.h"

#include <inttypes.h>

struct figures {
    uint64_t reserved, needed, free;
};

static enum weight detect(struct analysis *analysis, struct figures *figures) {
    if (!analysis->request->pool_limit || !analysis->device ||
        analysis->device->ledger.free == UNKNOWN_BYTES)
        return ABSENT;
    *figures = (struct figures){arena_bytes(analysis), analysis->request->bytes,
                                analysis->device->ledger.free};
    return figures->needed > figures->free ? CONTRIBUTES : ROOT;
}

static void explain(struct analysis *analysis, const struct figures *figures,
                    struct finding *finding) {
    const char *room = phrase_bytes(figures->free);
    finding->headline = "gpu_mem_limit is too low";
    if (finding->only_contributes) {
        finding->summary = phrase("gpu_mem_limit stopped the request, but the card's %s of free "
                                  "memory would have been too little as well.",
                                  room);
        add_will_not_help(finding, "Lifting the limit alone: %s would still be missing.",
                          phrase_bytes(figures->needed - figures->free));
        return;
    }
    const char *left = arena_error_says(analysis, "left_under_limit");
    finding->summary = phrase("%s needed %s, and the arena had %s left under its limit.",
                              phrase_arena_user(analysis), phrase_bytes(figures->needed),
                              left ? phrase_bytes(g_ascii_strtoull(left, NULL, 10)) : "less");
    add_evidence(finding, "The card had %s free.", room);
    const char *most = phrase("%" PRIu64, figures->reserved + figures->free);
    bool doubles = arena_doubles(analysis);
    advise(finding,
           REMEDY(LARGER_POOL, .number = (double)figures->free, .frees = figures->free,
                  .is_in_plan = doubles,
                  .setting = {"gpu_mem_limit", most, phrase("\"gpu_mem_limit\": %s", most),
                              CUDA_PROVIDER}),
           "Remove gpu_mem_limit from the CUDA provider's options, or raise it to %s: that gives "
           "it the other %s.",
           most, room);
    if (doubles)
        advise_exact_growth(finding, 0, true);
}

DEFINE_CAUSE(onnxruntime_allocator_cap, FIGURE(reserved), FIGURE(needed), FIGURE(free));
