/* A step returns new arrays of the same shapes as its arguments, and has to hold both. */
#include "advice/xla_fraction.h"
#include "causes/cause.h"
#include "frameworks/xla/step_call.h"
#include "frameworks/xla/work_words.h"

#define USUAL_FRACTION 0.75
#define NOTABLE_SHARE_OF_POOL 0.1 /* less is not why it is full */
#define NOTABLE_SHARE_OF_LACK 0.25

struct figures {
    uint64_t donatable;
    struct budget budget;
    struct step_call call;
};

/* Where a setting would do as well, that is safer, unless the old arrays are seen to be dropped. */
static bool is_setting_better(const struct analysis *analysis, const struct figures *figures) {
    const struct budget *budget = &figures->budget;
    bool is_lowered = xla_fraction_variable_set(analysis->catalog) &&
                      !is_share_of_card(analysis, budget->ceiling + DRIVER_PAGE, USUAL_FRACTION);
    return budget->obstacle != OBSTACLE_CARD && (!figures->call.replaced || is_lowered);
}

static enum weight detect(struct analysis *analysis, struct figures *figures) {
    struct budget budget = budget_of(analysis);
    const struct xla_step *step = &budget.step;
    *figures = (struct figures){step->donatable, budget, step_call_of(analysis, &budget)};
    if (!step->donatable || !is_share(step->donatable, budget.ceiling, NOTABLE_SHARE_OF_POOL) ||
        figures->call.is_one_operation || budget.obstacle == OBSTACLE_PIECES)
        return ABSENT;
    if (bytes_less(budget.need, step->donatable) <= budget.room &&
        !is_setting_better(analysis, figures) &&
        (budget.obstacle == OBSTACLE_CARD || step->donatable >= budget.lacks))
        return ROOT;
    return is_share(step->donatable, budget.lacks, NOTABLE_SHARE_OF_LACK) ? CONTRIBUTES : ABSENT;
}

static void advise_donating(const struct figures *figures, bool is_in_plan,
                            struct finding *finding) {
    const struct step_call *call = &figures->call;
    const char *less = phrase_bytes(figures->donatable);
    struct remedy remedy = REMEDY(DONATE, .frees = figures->donatable, .is_in_plan = is_in_plan);
    if (call->positions)
        remedy.setting =
            (struct library_setting){"donate_argnums", call->positions,
                                     phrase("donate_argnums=%s", call->positions), "jax.jit"};
    if (call->replaced)
        advise(finding, remedy, "Donate %s, with %s in its jax.jit: about %s less.", call->replaced,
               remedy.setting.typed ?: "donate_argnums", less);
    else
        advise(finding, remedy,
               "If you do not use those arguments after the call, list them in donate_argnums in "
               "its jax.jit: about %s less.",
               less);
}

static void explain(struct analysis *analysis, const struct figures *figures,
                    struct finding *finding) {
    const struct budget *budget = &figures->budget;
    finding->headline = "a step keeps its arguments beside their replacements";
    finding->summary =
        phrase("%s returns %s of arrays shaped like its arguments. Those are not donated, so it "
               "needs room "
               "for both, and lacked %s.",
               budget->step.name, phrase_bytes(figures->donatable), phrase_bytes(budget->lacks));
    describe_work(analysis, budget, finding);
    uint64_t then = bytes_less(budget->need, figures->donatable);
    bool needs_fraction = !finding->only_contributes && then > budget->ceiling;
    advise_donating(figures, needs_fraction, finding);
    if (!needs_fraction)
        return;
    struct remedy fraction =
        fraction_remedy(analysis, budget, roomy_fraction(analysis, budget, then));
    fraction.is_in_plan = finding->plan.has_no_dry_run = true;
    advise(finding, fraction, "Also set %s%s: it will still need %s.", fraction.value,
           xla_fraction_aside(analysis->catalog), phrase_bytes(then));
}

DEFINE_CAUSE(xla_not_donated, FIGURE(donatable));
