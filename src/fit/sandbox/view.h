/* The file system as a trial with a mount namespace sees it: each folder under an overlay, or else
 * read-only. */
#pragma once

#include "fit/sandbox/plan.h"

/* Builds the view and makes it the root, or reports why not and ends the process. Returns a
 * descriptor of the layer. */
int view_enter(const struct plan *plan);
