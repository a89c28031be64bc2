/* Gathers the reasons why a trial's answer may be off. */
#pragma once

#include "fit/need.h"
#include "fit/watch.h"

/* An array of struct doubt, the grave ones first. `run` and `failure` may be NULL. */
GArray *doubts_about(const struct job *job, enum trial_end end, const struct notes *notes,
                     const struct run *run, const struct need *need, const struct refusal *failure);
