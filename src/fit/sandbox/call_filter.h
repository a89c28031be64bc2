/* A seccomp filter for what the trial's namespaces and Landlock leave open. */
#pragma once

#include "fit/sandbox/plan.h"

/* Sets `questions` if some calls wait for the referee. The caller must make none of those. */
bool call_filter_install(const struct plan *plan, int *questions);
