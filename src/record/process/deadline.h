/* A process is on a deadline if its parent gives it only a few seconds to end, and then kills it.
 * oomtrace holds such a one up briefly, and its reports are finished without it. */
#pragma once

#include <stdbool.h>

/* A failure takes the first two, and an ending at most three of the last. Either stays within the
 * five seconds that vLLM gives. */
enum {
    DEADLINE_NAMING_MS = 3000,
    DEADLINE_REPORT_MS = 1500,
    DEADLINE_ENDING_MS = 1000, /* for each task, and for other threads' reports */
};

/* It holds for this process and those that it forks. */
void deadline_impose(void);
bool deadline_is_imposed(void);
