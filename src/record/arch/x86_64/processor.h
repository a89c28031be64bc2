#pragma once

#include <stdint.h>

/* The symbol version of what has been in glibc since its first release for this processor. */
#define FIRST_GLIBC "GLIBC_2.2.5"

/* The slowest that the counter is taken to run. */
enum { LEAST_TICKS_PER_US = 1000 };

static inline uint64_t processor_ticks(void) { return __builtin_ia32_rdtsc(); }

/* For each turn of a spin. */
static inline void processor_pause(void) { __builtin_ia32_pause(); }

/* Unlike syscall(), it leaves errno alone, and returns an error as its negative. */
static inline long system_call(long number, long first, long second, long third, long fourth) {
    register long in_r10 __asm__("r10") = fourth;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(first), "S"(second), "d"(third), "r"(in_r10)
                     : "rcx", "r11", "memory");
    return number;
}
