/* The session's lock, around the trace and all tables. A signal handler can strand the thread
 * that has it, so no thread waits for it without end. */
#pragma once

#include "record/process/signals.h"

#include <stdbool.h>

/* False if its owner has shown no sign of life for 5 s. It is then never taken again. */
__attribute__((warn_unused_result)) bool lock_take(void);
__attribute__((warn_unused_result)) bool lock_take_if_free(void);

/* These two do nothing unless this thread has it. */
void lock_release(void);
void lock_show_life(void);

bool lock_is_own(void);

/* Until the end of the scope, the owner works on files, and others wait however long that takes.
 * No signal handler can run meanwhile. */
#define FILE_WORK                                                                                  \
    __attribute__((cleanup(lock_end_file_work), unused)) const sigset_t file_work =                \
        lock_begin_file_work()
sigset_t lock_begin_file_work(void);
void lock_end_file_work(const sigset_t *saved);

void lock_forget(void);
