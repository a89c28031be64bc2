#include "causes/rules.h"

#define DEFINE_RULE(file, name, occasion, is_last_resort)                                          \
    extern const struct cause file##_cause;                                                        \
    const struct rule file##_rule = {name, &file##_cause, occasion, is_last_resort};
#define DEFINE_USUAL(file, name, occasion) DEFINE_RULE(file, name, occasion, false)
#define DEFINE_LAST_RESORT(file, name, occasion) DEFINE_RULE(file, name, occasion, true)
CAUSES(DEFINE_USUAL)
LAST_RESORTS(DEFINE_LAST_RESORT)

#define LISTED(file, name, occasion) &file##_rule,
static const struct rule *const general_rules[] = {CAUSES(LISTED) LAST_RESORTS(LISTED) NULL};

const struct rule *const *rules_for(struct analysis *analysis) {
    FOR_EACH(const struct framework, framework, frameworks) {
        const struct rule *const *own = framework->rules ? framework->rules(analysis) : NULL;
        if (own)
            return own;
    }
    return general_rules;
}
