/* Decides when a failure is reported from inside the traced program. */
#pragma once

#include "trace/format.h"

/* A failure has reached the user's code. The first is reported at once, and repeats now and then.
 */
void live_report_failure(void);

/* Notes the ending, and reports what is still unreported. Safe in a signal handler. */
void live_report_ending(enum trace_ending ending, int exit_status);

void live_report_forget(void);
