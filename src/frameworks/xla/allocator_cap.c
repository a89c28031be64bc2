/* JAX's pool is held to a fraction of a card that has room for the work. */
#include "advice/xla_fraction.h"
#include "causes/cause.h"
#include "frameworks/xla/work_words.h"

struct figures {
    uint64_t reserved, needed, free, limit;
    double fitting_fraction; /* the least */
    struct budget budget;
};

static enum weight detect(struct analysis *analysis, struct figures *figures) {
    struct budget budget = budget_of(analysis);
    const struct ledger *ledger = &analysis->device->ledger;
    *figures = (struct figures){budget.reserved,
                                bytes_less(budget.need, budget.reserved),
                                ledger->free,
                                budget.ceiling,
                                least_fraction(analysis, budget.ceiling + budget.lacks),
                                budget};
    return budget.obstacle == OBSTACLE_LIMIT ? ROOT : ABSENT;
}

/* An arena that grows on demand cannot join its regions, and makes each larger than it must. */
static uint64_t taken_with_work(const struct analysis *analysis, const struct budget *budget) {
    if (budget->preallocates)
        return budget->ceiling + budget->lacks;
    return budget->reserved + budget->extra +
           MIN(analysis->request->bytes, budget->extra - analysis->request->bytes);
}

static void explain(struct analysis *analysis, const struct figures *figures,
                    struct finding *finding) {
    const struct budget *budget = &figures->budget;
    uint64_t capacity = analysis->device->card->capacity;
    finding->headline = "its memory fraction is the limit";
    finding->summary = phrase(
        "%s needed %s%s beside %s in use. The pool is %s %s, %s of the card, which had %s free.",
        phrase_work_first(budget), budget->is_whole ? "" : "at least ", phrase_bytes(budget->extra),
        phrase_bytes(budget->in_use), budget->preallocates ? "set aside as" : "limited to",
        phrase_bytes(budget->ceiling), phrase_share(budget->ceiling, capacity),
        phrase_bytes(figures->free));
    describe_work(analysis, budget, finding);
    if (analysis->request->pool_limit > budget->reserved && budget->preallocates)
        add_evidence(finding,
                     "It may grow past that, but could not make one free piece this large.");

    uint64_t taken = taken_with_work(analysis, budget);
    if (taken <= budget->room) {
        struct remedy remedy =
            fraction_remedy(analysis, budget, roomy_fraction(analysis, budget, taken));
        advise(finding, remedy, "Set %s%s. This much needs at least %.2f.", remedy.value,
               xla_fraction_aside(analysis->catalog), least_fraction(analysis, taken));
    }
    advise(finding,
           REMEDY(SET_ENV, .value = ASYNC_ALLOCATOR, .frees = budget->room - budget->ceiling),
           "%s " ASYNC_ALLOCATOR ", which keeps to no such limit.",
           finding->remedies->len ? "Or set" : "Set");
    if (budget->preallocates)
        add_will_not_help(finding, "XLA_PYTHON_CLIENT_PREALLOCATE=false: the fraction is then "
                                   "still the pool's limit.");
}

DEFINE_CAUSE(xla_allocator_cap, FIGURE(reserved), FIGURE(needed), FIGURE(free), FIGURE(limit),
             FIGURE(fitting_fraction));
