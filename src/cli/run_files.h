/* The reports in a run's folder, and which of its processes prints one. */
#pragma once

#include "diagnosis/diagnosis.h"

/* If it fails, it says why. */
bool save_reports(const char *folder, const struct diagnosis *diagnosis);

/* So that its siblings can tell without reading its trace. `failure` may be NULL. */
void mark_trouble(const struct process *process, const struct refusal *failure);

/* Whether oomtrace wrote this report, stamp or mark. A link is never its own. */
bool is_own_report(const char *path);
bool is_own_stamp(const char *path);

/* False if another process of this run has just printed its report. The start is since 1970. */
bool claim_screen(const char *folder, uint32_t pid, uint64_t start_us);
/* The same for the work of a report that is saved, and not printed. */
bool claim_saving(const char *folder, uint32_t pid, uint64_t start_us);

#define WARNED_STAMP ".warned"
/* False if any process of this run, on any host, has warned of a leak since that start. */
bool claim_warning(const char *folder, uint32_t pid, uint64_t start_us);
