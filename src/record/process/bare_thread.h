/* A short-lived thread that libc knows nothing of. It has every signal blocked and no storage of
 * its own, so it can be started wherever the recorder runs, and runs none of the program's code. */
#pragma once

#include <stdbool.h>

/* For what such a thread runs, which reaches the kernel only through system_call. */
#define OWNS_NO_STORAGE __attribute__((no_sanitize("thread")))

enum { BARE_STACK_SIZE = 8 << 10 };

struct bare_thread {
    _Atomic int is_running; /* the kernel clears it however the thread ends, even by an exec */
    _Alignas(16) char stack[BARE_STACK_SIZE];
};

/* For one that is not running. */
bool bare_thread_start(struct bare_thread *thread, int (*work)(void *), void *argument);
