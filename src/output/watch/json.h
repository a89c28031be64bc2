#pragma once

#include "output/watch/view.h"

/* One line, which the caller frees. */
char *view_json(const struct view *view, struct report_options options);
