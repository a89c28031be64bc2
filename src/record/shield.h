/* Keeps the recorder's work out of the program's errno, and from being a cancellation point. */
#pragma once

#include <errno.h>
#include <pthread.h>
#include <stdbool.h>

extern __thread volatile int shields; /* how many are up */

static inline int shield_raise(void) {
    shields++;
    return errno;
}

static inline void shield_lower(const int *saved_errno) {
    errno = *saved_errno;
    shields--;
}

static inline int cancellation_disable(void) {
    int state = PTHREAD_CANCEL_ENABLE;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
    return state;
}

static inline void cancellation_restore(const int *state) { pthread_setcancelstate(*state, NULL); }

/* True in a signal handler that has interrupted the recorder. One that calls exit, and so frees GPU
 * memory, would otherwise wait for a lock that its own thread holds. */
static inline bool shield_is_up(void) { return shields > 0; }

/* For a block's usual path, which makes no system call. Each way off it that does is SHIELDED. */
#define LIGHTLY_SHIELDED                                                                           \
    __attribute__((cleanup(shield_lower), unused)) const int shielded_errno = shield_raise()

#define SHIELDED                                                                                   \
    LIGHTLY_SHIELDED;                                                                              \
    __attribute__((cleanup(cancellation_restore), unused)) const int shielded_cancellation =       \
        cancellation_disable()
