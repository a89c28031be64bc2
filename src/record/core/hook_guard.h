/* Keeps the recorder's work out of the program's errno, and keeps cancellation out of that work. */
#pragma once

#include "record/process/escape.h"

#include <errno.h>
#include <stdbool.h>

struct hook_guard {
    escape_watch watch;
    int saved_errno;
    int cancel_type, cancel_state;
};

extern __thread volatile int hook_guards; /* how many are up */

/* Set from a call to its return, so that a driver's calls to itself are not counted again. */
extern __thread bool inside_driver_call;

/* A signal handler has left the recorder for good. */
void hook_guard_escaped(void *outermost);
void hook_guard_abandon_record(void);

/* Disabling alone is not enough: a request to cancel at once may already be on its way. */
static inline void hook_guard_raise(struct hook_guard *guard) {
    guard->saved_errno = errno;
    if (hook_guards == 0) {
        guard->cancel_type = guard->cancel_state = -1;
        escape_watch_begin(&guard->watch, hook_guard_escaped, guard);
        pthread_setcanceltype(PTHREAD_CANCEL_DEFERRED, &guard->cancel_type);
        pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &guard->cancel_state);
    }
    hook_guards++;
}

static inline void hook_guard_restore_cancellation(const struct hook_guard *outermost) {
    pthread_setcancelstate(outermost->cancel_state, NULL);
    if (outermost->cancel_type != PTHREAD_CANCEL_DEFERRED)
        pthread_setcanceltype(outermost->cancel_type, NULL);
}

static inline void hook_guard_lower(struct hook_guard *guard) {
    if (--hook_guards == 0) {
        hook_guard_restore_cancellation(guard);
        escape_watch_end(&guard->watch, false);
    }
    errno = guard->saved_errno;
}

/* True in a signal handler that has interrupted the recorder. One that calls exit, and so frees GPU
 * memory, would otherwise wait for a lock that its own thread holds. */
static inline bool hook_guard_is_up(void) { return hook_guards > 0; }

#define HOOK_GUARD                                                                                 \
    __attribute__((cleanup(hook_guard_lower))) struct hook_guard guard;                            \
    hook_guard_raise(&guard)
