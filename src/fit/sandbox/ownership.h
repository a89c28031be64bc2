/* In a user namespace, an overlay cannot copy up what has another owner or group than ours, and so
 * cannot write beneath such a folder either. Copies made ahead of time stand in for those. */
#pragma once

#include "fit/sandbox/plan.h"

/* Gives a folder of ours the mode and, if we may, the owner of a real one. Its owner can then do
 * with it what we could do with the real one. */
void ownership_imitate(const char *real, const char *copy);
/* Fills the upper folder of the overlay for `place`, as far as a bounded search finds a need. */
void ownership_prepare(const struct plan *plan, const char *place, const char *upper,
                       uint64_t *copy_allowance);
