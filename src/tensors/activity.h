/* What part of a program's work a Python stack belongs to. */
#pragma once

#include "symbols/frame.h"

enum activity {
    DOING_OTHER,
    DOING_WEIGHTS, /* making, loading or moving a model */
    DOING_INPUT,
    DOING_FORWARD,
    DOING_RECOMPUTE, /* a forward pass inside a backward one */
    DOING_BACKWARD,
    DOING_STEP,  /* an optimizer's */
    DOING_STATE, /* making an optimizer's state */
    DOING_COMMUNICATION,
    DOING_CACHE, /* making a KV cache */
};

/* In a framework's list, the first that matches a frame names it. */
struct landmark {
    const char *file;     /* a part of its path */
    const char *function; /* NULL matches any */
    enum activity activity;
};

/* DOING_OTHER if it is no landmark. */
enum activity activity_of_frame(const struct frame *frame);
/* The innermost frame with a landmark decides. */
enum activity activity_of(const GArray *python_stack);
