#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { NATIVE_STACK_DEPTH = 128 };

struct native_stack {
    int depth;
    void *return_addresses[NATIVE_STACK_DEPTH];
};

/* Uses the loader, so it comes before the session's lock. Returns why it cannot, or NULL. */
const char *native_stack_capture(struct native_stack *stack);

/* The stack's number, or 0 for an empty one. Needs the session's lock. */
uint32_t native_stack_intern(const struct native_stack *stack);

void native_stack_before_fork(void);
void native_stack_after_fork(void);
void native_stack_in_child(bool parent_used_cuda);
