/* Keeps the recorder's work out of the program's errno, and from being a cancellation point. */
#pragma once

#include <errno.h>
#include <pthread.h>
#include <stdbool.h>

struct shield {
    int saved_errno;
    int cancel_state;
};

extern __thread volatile int shields; /* how many are up */

static inline struct shield shield_raise(void) {
    shields++;
    struct shield shield = {.saved_errno = errno};
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &shield.cancel_state);
    return shield;
}

static inline void shield_lower(const struct shield *shield) {
    pthread_setcancelstate(shield->cancel_state, NULL);
    errno = shield->saved_errno;
    shields--;
}

/* True in a signal handler that has interrupted the recorder. One that calls exit, and so frees GPU
 * memory, would otherwise wait for a lock that its own thread holds. */
static inline bool shield_is_up(void) { return shields > 0; }

#define SHIELDED                                                                                   \
    __attribute__((cleanup(shield_lower), unused)) const struct shield shield = shield_raise()
