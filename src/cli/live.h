/* What the recorder runs from inside a failing program. */
#pragma once

#include <stdbool.h>

/* Saves report.txt and report.json beside `trace`. With `announce` it also prints the report on
 * that process's latest failure; without, one line. Returns an exit status. */
int live_report(const char *trace, bool announce);
