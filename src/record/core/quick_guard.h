/* A hook guard and the session's lock in one, for work that is done wholly under that lock.
 *
 * It leaves cancellation alone, which saves two atomic operations and three calls. That is safe
 * because the program's first pthread_cancel waits for the lock, and rules this guard out for good.
 * It never waits: if it does not get the lock, use HOOK_GUARD and session_lock instead. */
#pragma once

#include "record/process/escape.h"

#include <stdbool.h>

struct quick_guard {
    escape_watch watch;
    int saved_errno;
    volatile bool has_lock; /* of a session that is recording */
};

void quick_guard_raise(struct quick_guard *guard);
void quick_guard_lower(struct quick_guard *guard);

/* Not for use while another guard is up. */
#define QUICK_GUARD(name)                                                                          \
    __attribute__((cleanup(quick_guard_lower))) struct quick_guard name;                           \
    quick_guard_raise(&(name))
