/* Holds off cancellation, and gives it back even if a signal handler jumps out meanwhile. */
#pragma once

#include "record/process/escape.h"

#include <stdbool.h>

struct cancellation_hold {
    escape_watch watch;
    int saved_state;
};

static inline void cancellation_restore(void *argument) {
    const struct cancellation_hold *hold = argument;
    pthread_setcancelstate(hold->saved_state, NULL);
}

static inline void cancellation_hold_begin(struct cancellation_hold *hold) {
    hold->saved_state = -1; /* which libc refuses, should the jump come before it is saved */
    escape_watch_begin(&hold->watch, cancellation_restore, hold);
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &hold->saved_state);
}

/* libc would end the watch first, and a jump could come between the two. */
static inline void cancellation_hold_end(struct cancellation_hold *hold) {
    cancellation_restore(hold);
    escape_watch_end(&hold->watch, false);
}

/* Until the end of the scope. It is for the system calls that can come under the quick guard, which
 * misses a pthread_cancel that was looked up in libc itself. */
#define WITHOUT_CANCELLATION                                                                       \
    __attribute__((cleanup(cancellation_hold_end))) struct cancellation_hold cancellation;         \
    cancellation_hold_begin(&cancellation)
