/* The text report's part on every process but the one that it leads with. */
#pragma once

#include "output/report.h"
#include "output/screen.h"
#include "scene/scene.h"

/* Processes that are alike are one entry, and the odd ones come first. The detail is cut to keep
 * the report short, unless the options ask for every row. */
void put_other_processes(struct screen *screen, const struct scene *scene,
                         struct report_options options);
