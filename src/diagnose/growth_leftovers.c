/* Tensors that only a caught exception or a dead cycle keeps. */
#include "diagnose/growth.h"
#include "diagnose/phrases.h"
#include "diagnose/replayed.h"

struct leftovers {
    uint64_t bytes;
    const struct allocation *largest;
    struct keeper keeper;
};

static void add(struct leftovers *leftovers, const struct allocation *block, struct keeper keeper) {
    if (!leftovers->largest)
        *leftovers = (struct leftovers){0, block, keeper};
    leftovers->bytes += block->bytes;
}

static bool matters(const struct workload *workload, const struct leftovers *leftovers) {
    return leftovers->bytes >= workload->shortage.missing &&
           is_share(leftovers->bytes, workload->shortage.capacity, GROWTH_SHARE);
}

bool find_leftovers(const struct workload *workload, struct finding *finding) {
    const struct scene *scene = workload->scene;
    struct leftovers raised = {0}, garbage = {0};
    for (guint i = 0; i < scene->lead->live->len; i++) {
        const struct allocation *block = scene->lead->live->pdata[i];
        struct keeper keeper = identity_in(workload, block).keeper;
        if (keeper.in_cycle || keeper.through_traceback)
            add(keeper.in_cycle ? &garbage : &raised, block, keeper);
    }
    bool is_garbage = garbage.bytes > raised.bytes;
    const struct leftovers *found = is_garbage ? &garbage : &raised;
    if (!matters(workload, found))
        return false;

    const char *bytes = phrase_bytes(found->bytes);
    finding->headline = is_garbage ? "dead tensors await Python's garbage collector"
                                   : "a failed attempt's tensors are still alive";
    finding->summary =
        is_garbage ? phrase("%s is in reference cycles that nothing uses any more.", bytes)
                   : phrase("%s belongs to functions that raised an exception, which keeps their "
                            "variables alive.",
                            bytes);
    finding_add(finding->evidence, phrase("The largest is %s, held by %s.",
                                          phrase_block(scene->lead_state, found->largest),
                                          phrase_keeper(&found->keeper)));
    if (is_garbage)
        finding_advise(
            finding,
            phrase("Break the cycle, or call gc.collect() after each step: %s less.", bytes),
            "collect", .frees = found->bytes);
    else
        finding_advise(finding,
                       phrase("Retry after the except block, not inside it, and keep no exception "
                              "(in a notebook, restart the kernel): %s less.",
                              bytes),
                       "drop-exception", .frees = found->bytes);
    finding_add(finding->will_not_help, "empty_cache(): these tensors still count as in use.");
    return true;
}
