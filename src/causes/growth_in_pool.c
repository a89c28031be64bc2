/* The general rule, for a pool that refuses without asking the driver. A larger pool would only put
 * that failure off. A framework's cap still leads the report, since the card has room. */
#include "causes/rules.h"
#include "measure/growth.h"

static enum weight detect(struct analysis *analysis, void *figures) {
    const struct refusal *request = analysis->request;
    if (!request->pool || request->driver_refusals || !analysis->device ||
        !analysis->device->card->capacity || shortage_of(analysis))
        return ABSENT;
    struct rise rise = rise_of(analysis);
    if (!rise.leaks || leak_oldest(top_leak(&rise))->pool != request->pool ||
        rise.piled < request->bytes)
        return ABSENT;
    void *general = analysis_own(analysis, g_malloc0(growth_rule.cause->size), g_free);
    *(void **)figures = general;
    enum weight weight = growth_rule.cause->detect(analysis, general);
    return request->pool->framework == &generic_framework ? weight : MIN(weight, CONTRIBUTES);
}

static void explain(struct analysis *analysis, const void *figures, struct finding *finding) {
    growth_rule.cause->explain(analysis, *(void *const *)figures, finding);
}

const struct cause growth_in_pool_cause = {sizeof(void *), detect, explain};
