/* The general rule, which here also names the step that met the full pool. JAX has no modules by
 * which to know a model's state, and that is made leaf by leaf, as a leak is. */
#include "measure/growth.h"
#include "causes/rules.h"
#include "frameworks/xla/step_call.h"
#include "frameworks/xla/work_words.h"
#include "measure/history.h"

static bool is_mapped_over_a_tree(struct analysis *analysis, const struct leak *leak) {
    FOR_EACH(const struct frame, frame,
             catalog_python_stack(analysis->catalog, leak->site.python_stack))
        if (g_str_has_suffix(frame->file ?: "", "/jax/_src/tree_util.py"))
            return true;
    return false;
}

/* It was made in one go over a tree; or for the failing step, which did not run meanwhile. */
static bool is_state(struct analysis *analysis, const struct rise *rise) {
    const struct leak *top = top_leak(rise);
    struct interval making = history_between(analysis, leak_oldest(top), leak_newest(top));
    if (making.requests <= top->blocks->len && is_mapped_over_a_tree(analysis, top))
        return true;
    struct budget budget = budget_of(analysis);
    return budget.step.name && !step_call_of(analysis, &budget).is_one_operation &&
           !making.has_refused_stack && rise->piled <= budget.step.arguments;
}

static enum weight detect(struct analysis *analysis, void *figures) {
    struct rise rise = rise_of(analysis);
    if (rise.piled && is_state(analysis, &rise))
        return ABSENT;
    void *general = analysis_own(analysis, g_malloc0(growth_rule.cause->size), g_free);
    *(void **)figures = general;
    return growth_rule.cause->detect(analysis, general);
}

static void explain(struct analysis *analysis, const void *figures, struct finding *finding) {
    struct budget budget = budget_of(analysis);
    growth_rule.cause->explain(analysis, *(void *const *)figures, finding);
    describe_work(analysis, &budget, finding);
    add_will_not_help(finding, "A higher memory fraction: it would only put the failure off.");
}

const struct cause xla_growth_cause = {sizeof(void *), detect, explain};
