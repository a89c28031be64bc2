/* What the program's own line says of the step that it dispatched. */
#pragma once

#include "frameworks/xla/budget.h"

struct step_call {
    bool is_one_operation; /* of JAX's own, outside any jit of the program's */
    /* The arguments that the result replaces, as in `state = step(state, batch)`; else NULL. */
    const char *replaced;  /* "params and state" */
    const char *positions; /* "(0, 1)"; NULL too if a method's `self` may come before them */
};

struct step_call step_call_of(const struct analysis *analysis, const struct budget *budget);
