/* All that the work adds would fit in JAX's pool, by the pool's own figures, and yet it refused. */
#include "causes/cause.h"
#include "frameworks/xla/work_words.h"

struct figures {
    uint64_t stranded, largest_hole;
    uint64_t margin; /* with an allocator that leaves no holes */
    struct budget budget;
};

static enum weight detect(struct analysis *analysis, struct figures *figures) {
    struct budget budget = budget_of(analysis);
    *figures = (struct figures){bytes_less(budget.reserved, budget.in_use),
                                budget.largest_hole ?: UNKNOWN_BYTES,
                                bytes_less(budget.room, budget.need), budget};
    return budget.obstacle == OBSTACLE_PIECES && budget.is_whole ? ROOT : ABSENT;
}

static void explain(struct analysis *analysis, const struct figures *figures,
                    struct finding *finding) {
    const struct budget *budget = &figures->budget;
    uint64_t untaken = bytes_less(budget->ceiling, budget->reserved);
    finding->headline = "its idle memory is in pieces";
    finding->summary = phrase(
        "%s needed %s, and the pool had %s idle%s. But each array, and a step's temporaries "
        "together, must be in one piece%s.",
        phrase_work_first(budget), phrase_bytes(budget->extra), phrase_bytes(figures->stranded),
        untaken ? phrase(" and could take %s more", phrase_bytes(untaken)) : "",
        budget->largest_hole
            ? phrase(", and its largest hole was %s", phrase_bytes(budget->largest_hole))
            : "");
    describe_work(analysis, budget, finding);
    if (!budget->preallocates)
        add_evidence(finding, "Without preallocation it grows by regions that it cannot join.");
    advise(finding, REMEDY(SET_ENV, .value = ASYNC_ALLOCATOR, .frees = figures->stranded),
           "Set " ASYNC_ALLOCATOR ", which reuses scattered pages: about %s to spare.",
           phrase_bytes(figures->margin));
    add_will_not_help(finding, "jax.clear_caches(): the pool never moves an array.");
}

DEFINE_CAUSE(xla_fragmentation, FIGURE(stranded), FIGURE(largest_hole), FIGURE(margin));
