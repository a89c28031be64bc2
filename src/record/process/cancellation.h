#pragma once

#include "record/process/escape.h"

static inline void cancellation_restore(void *saved) {
    pthread_setcancelstate(*(int *)saved, NULL);
}

/* Until the end of the scope. It is for the system calls that can come under the quick guard, which
 * misses a pthread_cancel that was looked up in libc itself. libc refuses to restore the -1. */
#define WITHOUT_CANCELLATION                                                                       \
    int cancel_state = -1;                                                                         \
    UNDO_ON_LEAVING(cancellation_restore, &cancel_state);                                          \
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state)
