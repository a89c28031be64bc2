/* CuPy cuts a small array from a large idle block, and then cannot give the rest of it back. */
#include "causes/cause.h"

#define USE_DRIVER_POOL "cupy.cuda.set_allocator(cupy.cuda.MemoryAsyncPool().malloc)"

struct figures {
    uint64_t stranded, largest_hole;
    uint64_t margin; /* if nothing were stranded */
};

static enum weight detect(struct analysis *analysis, struct figures *figures) {
    const struct layout *layout = analysis->layout;
    uint64_t cure = shortage_of(analysis)->cure;
    if (layout->stranded < cure ||
        !is_share_of_card(analysis, layout->stranded, NOTABLY_IDLE_SHARE))
        return ABSENT;
    /* The trace has no streams, so a hole that would have done is another stream's. */
    uint64_t hole =
        layout->largest_hole < analysis->request->bytes ? layout->largest_hole : UNKNOWN_BYTES;
    *figures = (struct figures){layout->stranded, hole, layout->stranded - cure};
    return is_share_of_card(analysis, layout->stranded, IDLE_ROOT_SHARE) ? ROOT : CONTRIBUTES;
}

static void explain(struct analysis *analysis, const struct figures *figures,
                    struct finding *finding) {
    finding->headline = "its idle memory is in pieces";
    describe_stranding(analysis, figures->largest_hole == UNKNOWN_BYTES ? 0 : figures->largest_hole,
                       finding);
    advise(finding,
           REMEDY(DRIVER_POOL, .frees = figures->stranded, .setting = {.typed = USE_DRIVER_POOL}),
           "Begin with %s: CUDA's own pool can join the pieces.", USE_DRIVER_POOL);
    add_will_not_help(
        finding,
        "free_all_blocks() here: it frees only segments that hold no array, and has just run.");
}

DEFINE_CAUSE(cupy_fragmentation, FIGURE(stranded), FIGURE(largest_hole), FIGURE(margin));
