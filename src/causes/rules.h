/* A rule is a cause with its name and its occasion. A framework whose failures the general rules
 * would misread lists its own, among the general ones that still hold for it. */
#pragma once

#include "causes/cause.h"
#include "causes/table.h"

struct rule {
    const char *name; /* in JSON */
    const struct cause *cause;
    enum occasion occasion;
    bool is_last_resort; /* it is asked only until there is a root */
};

#define DECLARE_RULE(file, name, occasion) extern const struct rule file##_rule;
CAUSES(DECLARE_RULE)
LAST_RESORTS(DECLARE_RULE)
#undef DECLARE_RULE

/* For a framework's list. A rule that takes a general cause's name gives that one's figures too. Of
 * two rules with one name, the second is asked only if the first finds nothing. */
#define OWN_RULE(name, cause, occasion) (&(const struct rule){name, &(cause), occasion, false})
#define OWN_LAST_RESORT(name, cause, occasion)                                                     \
    (&(const struct rule){name, &(cause), occasion, true})
/* The causes that lie outside any framework, with which each list begins. */
#define RULES_OF_THE_HOST                                                                          \
    &not_memory_rule, &host_memory_rule, &address_space_rule, &pinned_limit_rule

/* Those of the framework that takes this subject for its own, or else the general ones. They are in
 * order of rank, and end in NULL. */
const struct rule *const *rules_for(struct analysis *analysis);
