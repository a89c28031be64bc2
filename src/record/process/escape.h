/* Has a function called if the thread leaves a frame by longjmp, pthread_exit or cancellation. Of
 * glibc's clean-up handlers only these, which its headers no longer declare, are run by longjmp. */
#pragma once

#include <pthread.h>
#include <stdbool.h>

typedef struct _pthread_cleanup_buffer escape_watch; /* it has to lie in that frame */

void escape_watch_begin(escape_watch *watch, void (*on_escape)(void *),
                        void *argument) __asm__("_pthread_cleanup_push");
void escape_watch_end(escape_watch *watch, int calls_it) __asm__("_pthread_cleanup_pop");

/* escape_watch_end would stop watching first, and a jump could come between the two. */
static inline void escape_watch_finish(escape_watch *watch) {
    watch->__routine(watch->__arg);
    escape_watch_end(watch, false);
}

/* Calls `undo` however the scope is left. It goes before the change that it undoes, so after a jump
 * `undo` may run with nothing changed yet, or for a second time. */
#define UNDO_ON_LEAVING(undo, argument)                                                            \
    __attribute__((cleanup(escape_watch_finish))) escape_watch undo##_watch;                       \
    escape_watch_begin(&undo##_watch, undo, argument)

/* A mutex that is held through a long wait, in which a signal is likely to strike. One that checks
 * for errors can be unlocked only by its owner. */
#define LONG_HELD_MUTEX_INITIALIZER PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP
static inline void unlock_if_own(void *long_held_mutex) { pthread_mutex_unlock(long_held_mutex); }
