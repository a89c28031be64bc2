#pragma once

#include "record/python/python.h"

/* Of the calling thread, or NULL. Needs the session's lock, or the GIL. */
const char *python_innermost_frame(const struct python *python);

/* The frames of a thread that cannot return meanwhile. They stand still, so one reading will do. */
struct lent_frames {
    const char *innermost;
    uint32_t number;      /* of the stack that they make alone; 0 until they have been read */
    uint32_t numbered_in; /* the session's generation */
};

/* The number of this thread's stack, or 0 if there is none. It goes on into the `lent` frames, if
 * given. Needs the session's lock. */
uint32_t python_stack_intern(const struct python *python, struct lent_frames *lent);

/* Promises that this process will not start its interpreter again, as one with PyTorch cannot. */
void python_stack_rule_out_restart(void);
