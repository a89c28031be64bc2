/* Upkeep of a run's folder. */
#pragma once

#include "model/scene.h"

bool save_reports(const char *folder, const struct scene *scene, GError **error);

/* The trace's path in the run's folder. */
const char *home_path(const struct process *process);

/* Brings the copy in the run's folder up to date, if the trace is recorded elsewhere. With
 * `for_good` the original is then removed. */
bool copy_home(const struct process *process, bool for_good);

/* Of the runs beside `folder` that oomtrace named and that ended well, keeps OOMTRACE_KEEP. */
void remove_old_runs(const char *folder);

/* False if another process of this run has just printed its report. The start is since 1970. */
bool claim_screen(const char *folder, uint32_t pid, uint64_t start_us);
