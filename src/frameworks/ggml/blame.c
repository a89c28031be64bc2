#include "frameworks/ggml/blame.h"

enum { USUAL_MICROBATCH = 512 };

static bool would_fit(const struct basis *basis, enum lever lever) {
    struct settings settings = settings_with_flash(basis);
    return pull(basis, lever, &settings);
}

/* With the compute buffer no larger than it is by default. */
static bool would_fit_as_usual(const struct basis *basis) {
    struct settings settings = settings_with_flash(basis);
    settings.microbatch = MIN(settings.microbatch, USUAL_MICROBATCH);
    bool is_changed =
        settings.has_flash != basis->now.has_flash || settings.microbatch != basis->now.microbatch;
    return is_changed && fits(basis, &settings);
}

static enum role role_to_blame(const struct attempt *attempt, const struct basis *basis) {
    enum role refused = attempt->refused.role;
    const uint64_t *wanted = attempt->full->wanted;
    if (refused == ROLE_PARAMETER || refused == ROLE_SCRATCH_POOL || attempt->is_companion)
        return refused;
    bool is_computes =
        refused == ROLE_COMPUTE_BUFFER &&
        (wanted[refused] >= wanted[ROLE_KV_CACHE] || (basis && would_fit_as_usual(basis)));
    enum role role = is_computes ? ROLE_COMPUTE_BUFFER : ROLE_KV_CACHE;
    bool has_room_beside_weights = !basis || would_fit(basis, LEVER_NONE) ||
                                   would_fit(basis, LEVER_CONTEXT) ||
                                   (is_computes && would_fit(basis, LEVER_MICROBATCH));
    return has_room_beside_weights || wanted[role] > wanted[ROLE_PARAMETER] ? role : ROLE_PARAMETER;
}

struct blame blame_of(struct analysis *analysis) {
    struct blame blame = {.attempt = attempt_of(analysis)};
    if (!blame.attempt)
        return blame;
    if (!blame.attempt->is_companion)
        blame.basis = basis_of(analysis, blame.attempt, &blame.why_no_basis);
    if (blame.basis && fits(blame.basis, &blame.basis->now)) {
        blame.basis = NULL;
        blame.why_no_basis = "this run took more than its model and settings explain";
    }
    blame.role = role_to_blame(blame.attempt, blame.basis);
    return blame;
}
