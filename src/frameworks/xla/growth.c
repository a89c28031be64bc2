/* The general rule, which here also names the step that met the full pool. */
#include "causes/rules.h"
#include "frameworks/xla/work_words.h"

static enum weight detect(struct analysis *analysis, void *figures) {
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
