/* Runs oomtrace-replay, unseen by the program's wait calls and SIGCHLD handler. */
#pragma once

#include "record/process/analyser_job.h"

/* Waits for `oomtrace-replay COMMAND TRACE HOME`, and returns whether it succeeded in time. A
 * process on a deadline waits briefly, and then leaves it to finish alone, which counts as success.
 * `home` is where the trace will be if it has been moved by then.
 * Takes no lock and no heap memory, since abort and _exit lead here. */
bool analyser_run(const char *command, const char *trace, const char *home);

/* Waits until `is_done` is set, or for that long, unless the analyser cannot be run. Should the
 * process be killed meanwhile, its failure is reported all the same. */
void analyser_stand_by(const char *trace, const char *home, const _Atomic bool *is_done,
                       int milliseconds);

/* Cuts upkeep short, and waits, for no longer than the time limit, for other threads' reports. */
void analyser_prepare_for_ending(void);

void analyser_forget(void);
