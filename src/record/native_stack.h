#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { NATIVE_STACK_DEPTH = 128 };

struct native_stack {
    int depth;
    void *return_addresses[NATIVE_STACK_DEPTH];
};

/* Uses the loader, so it comes before the session's lock. False without libunwind. */
bool native_stack_capture(struct native_stack *stack);

/* The stack's number, or 0 for an empty one. Needs the session's lock. */
uint32_t native_stack_intern(const struct native_stack *stack);
