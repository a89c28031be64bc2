/* What the wheel's glibc lacks. Its build includes this before each source file. */
#pragma once

#ifndef __ASSEMBLER__
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

/* An older kernel refuses the call, and nothing depends on its success. */
#define SYS_close_range 436

static inline pid_t gettid(void) { return (pid_t)syscall(SYS_gettid); }

static inline void *reallocarray(void *old, size_t count, size_t size) {
    size_t bytes = 0;
    return __builtin_mul_overflow(count, size, &bytes) ? NULL : realloc(old, bytes);
}
#endif
