#pragma once

#include <stdint.h>

/* Declares the place from which stacks are told apart, in a function that is never inlined. It puts
 * the callers' registers in that frame, where they can be read, and rules out a tail call, which
 * would give the frame up. */
#define NATIVE_STACK_ANCHOR(name)                                                                  \
    __builtin_unwind_init();                                                                       \
    __attribute__((cleanup(native_stack_keep_frame))) const uintptr_t *const name =                \
        __builtin_frame_address(0)

static inline void native_stack_keep_frame(const uintptr_t *const *anchor) { __asm__ volatile(""); }

/* The number of this thread's native stack, or 0 if it would have to be unwound. Needs the
 * session's lock. */
uint32_t native_stack_recognise(const uintptr_t *anchor);

/* Takes the session's lock if it can, and returns the number of this thread's native stack. If
 * there is none it returns 0, and may set `trouble` to the reason. */
uint32_t native_stack_lock_and_intern(const uintptr_t *anchor, const char **trouble);
