/* Refusals whose outcome is not yet known, at most one for each thread. */
#pragma once

#include "trace/format.h"

#include <sys/types.h>

struct refusal_figures {
    enum trace_memory memory;
    int device;
    uint64_t bytes;
};

/* These three need the session's lock. */
void refusals_open(pid_t thread, enum trace_memory memory, int device, uint64_t bytes);
bool refusals_close(pid_t thread);
pid_t refusals_close_newest(void); /* its thread, or 0 */

/* These are safe in a signal handler. */
bool refusals_any_open(void);
uint64_t refusals_newest_open_us(void);
struct refusal_figures refusals_latest(void);

void refusals_forget(void);
