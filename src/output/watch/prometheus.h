#pragma once

#include "output/watch/view.h"

/* In the text format 0.0.4, as node_exporter's textfile collector takes it. The caller frees it. */
char *view_prometheus(const struct view *view, struct report_options options);
