/* CuPy's pool refused at its limit, without asking the driver. */
#include "causes/cause.h"
#include "frameworks/cupy/limit.h"

struct figures {
    uint64_t reserved, needed, free;
    uint64_t limit;
};

static enum weight detect(struct analysis *analysis, struct figures *figures) {
    const struct refusal *request = analysis->request;
    if (request->driver_refusals || !request->pool_limit)
        return ABSENT;
    *figures =
        (struct figures){request->has_totals ? request->pool_reserved : analysis->layout->reserved,
                         request->bytes, analysis->device->ledger.free, request->pool_limit};
    return shortage_of(analysis)->is_at_limit ? ROOT : CONTRIBUTES;
}

/* A call to set_limit overrides the variable. */
static void advise_lifting(const struct analysis *analysis, const struct figures *figures,
                           struct finding *finding) {
    uint64_t from_variable =
        cupy_limit_from_environment(analysis->process, analysis->device->where);
    const char *room = phrase_bytes(figures->free);
    if (MAX(from_variable, figures->limit) - MIN(from_variable, figures->limit) <= 1)
        advise(
            finding, REMEDY(SET_ENV, .value = CUPY_LIMIT_VARIABLE "=100%", .frees = figures->free),
            "Set %s=100%%, or unset it, to let CuPy use the other %s.", CUPY_LIMIT_VARIABLE, room);
    else
        advise(finding,
               REMEDY(MEMORY_FRACTION, .number = 1, .frees = figures->free,
                      .setting = {"fraction", "1", "fraction=1", "set_limit"}),
               "Call the pool's set_limit(fraction=1) in place of its present limit, to let CuPy "
               "use the other %s.",
               room);
}

static void explain(struct analysis *analysis, const struct figures *figures,
                    struct finding *finding) {
    const char *limit = phrase_bytes(figures->limit), *room = phrase_bytes(figures->free);
    finding->headline = phrase("its pool is limited to %s", limit);
    if (finding->only_contributes) {
        finding->summary = phrase("CuPy's limit of %s stopped the request, but the card's %s of "
                                  "free memory would have been too little as well.",
                                  limit, room);
        add_will_not_help(finding, "Lifting the limit alone: %s would still be missing.",
                          phrase_bytes(figures->needed - figures->free));
        return;
    }
    finding->summary = phrase("CuPy's own limit refused it, although the card had %s free.", room);
    add_evidence(finding, "The pool held %s, and with this request it needs %s.",
                 phrase_bytes(figures->reserved),
                 phrase_bytes(figures->reserved + figures->needed));
    advise_lifting(analysis, figures, finding);
    add_will_not_help(finding, "free_all_blocks(): CuPy does that itself before it gives up.");
}

DEFINE_CAUSE(cupy_allocator_cap, FIGURE(reserved), FIGURE(needed), FIGURE(free), FIGURE(limit));
