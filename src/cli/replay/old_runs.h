#pragma once

#include <stdbool.h>

/* It is no copy, and has not been given another name, as people do to keep a run. */
bool run_is_where_it_was_made(const char *folder);

/* Of the runs beside `folder` that oomtrace named and that ended well, keeps OOMTRACE_KEEP. */
void remove_old_runs(const char *folder);
