/* No failure was seen, but the process died beside a pool that had no room to grow. That is a
 * suspicion, and is worded as one. */
#include "measure/full_pool.h"
#include "causes/cause.h"

struct figures {
    uint64_t held, limit;
    bool has_shrunk;
    struct full_pool pool;
};

static enum weight detect(struct analysis *analysis, struct figures *figures) {
    struct full_pool pool = full_pool_in(analysis->scene);
    *figures = (struct figures){pool.held, pool.limit, pool.shrunk != NULL, pool};
    return pool.process ? ROOT : ABSENT;
}

static void explain(struct analysis *analysis, const struct figures *figures,
                    struct finding *finding) {
    const struct full_pool *pool = &figures->pool;
    struct catalog *catalog = pool->process->catalog;
    finding->title = "the program died, perhaps for want of GPU memory";
    finding->summary = phrase(
        "What looks like a pool%s held %s of the %s that it could have on %s, with the largest "
        "part from %s.",
        analysis->scene->states->len == 1 ? "" : phrase(", in %s,", phrase_process(pool->process)),
        phrase_bytes(pool->held), phrase_bytes(pool->limit), phrase_device(pool->device),
        phrase_site(catalog, pool->site));
    if (pool->shrunk)
        add_evidence(finding, "Shortly before, it was refused %s, and made do with %s.",
                     phrase_bytes(pool->shrunk->first_try ?: pool->shrunk->bytes),
                     phrase_bytes(pool->shrunk->settled_for));
    add_evidence(finding, "A pool can refuse a request without asking the driver, "
                          "and no trace would show it.");
    advise(finding, REMEDY(READ_ERROR),
           "Read the program's last error. If it speaks of memory, give the program less work at "
           "once, or raise its limit if the card has room.");
}

DEFINE_CAUSE(full_pool, FIGURE(held), FIGURE(limit), FIGURE(has_shrunk));
