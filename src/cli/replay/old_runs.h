#pragma once

#include <stdbool.h>

/* oomtrace named its folder, and someone has since given it another name, so as to keep it. */
bool run_was_renamed(const char *folder);

/* Of the runs beside `folder` that oomtrace named and that ended well, keeps OOMTRACE_KEEP. */
void remove_old_runs(const char *folder);
