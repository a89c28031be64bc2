/* Reads a trace into a process. */
#pragma once

#include "load/process.h"

/* An error reads "PATH: REASON". */
struct process *process_load(const char *path, GError **error);
/* Much faster on a long trace, but it shows no memory and no refusals. */
struct process *process_load_outline(const char *path);
/* Likewise, but its records lack only this enum trace_traffic. */
struct process *process_load_without(const char *path, unsigned traffic);
/* Only the records that its recorder will not change. */
struct process *process_load_final(const char *path);
/* Takes in what was appended since, and the ending, and judges the refusals anew. No other thread
 * may be using the process. Refusals and namings keep their addresses, though a refusal leaves the
 * list once a retry absorbs it. Records and an ending can still come after `running` is false.
 *
 * On an error the process stays as it was. It never reloads: after a compaction every offset is
 * different, so the code is MODEL_REPLACED, and the caller loads the path again. */
bool process_catch_up(struct process *process, GError **error);
/* Each sharer frees it, and the last one does so for good. */
struct process *process_share(struct process *process);
void process_free(struct process *process);
