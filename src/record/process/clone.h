#pragma once

#include <sched.h>

/* glibc's other name for clone. ThreadSanitizer intercepts the usual one, as if it forked. */
int __clone(int (*function)(void *), void *stack, int flags, void *argument, ...);
