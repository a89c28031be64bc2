/* Without an overlay, a trial may write only in its layer. So that ordinary programs still run, its
 * working directory, home and caches are shadows there: folders with the same entries as the real
 * ones, each a copy of a small file or a link to the real thing. */
#pragma once

#include "fit/sandbox/plan.h"

/* Makes the shadows, and points the plan's folder and environment at them. */
void shadow_make(struct plan *plan);
