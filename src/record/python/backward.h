/* The backward pass runs on threads of PyTorch's own, while the user's waits inside backward().
 * This lends them that thread's frames. */
#pragma once

#include "record/python/python_stack.h"

/* Returns run(arguments), with this thread's frames on loan until that returns or throws. */
void *backward_during(void *(*run)(const void *), const void *arguments);

/* This thread runs nothing but backward passes from now on. */
void backward_adopt_thread(void);

/* The frames that called backward(), if this thread works for it and only one thread is
 * in backward(); else NULL. Needs the session's lock, and is good until the unlock. */
struct lent_frames *backward_caller(void);

void backward_forget(void);
