#pragma once

#include <pthread.h>

static inline int cancellation_disable(void) {
    int saved = PTHREAD_CANCEL_ENABLE;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &saved);
    return saved;
}

static inline void cancellation_restore(const int *saved) { pthread_setcancelstate(*saved, NULL); }

/* Until the end of the scope. It is for the system calls that can come under the quick guard, which
 * misses a pthread_cancel that was looked up in libc itself. */
#define WITHOUT_CANCELLATION                                                                       \
    __attribute__((cleanup(cancellation_restore), unused)) const int cancellation =                \
        cancellation_disable()
