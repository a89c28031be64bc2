/* What a compiled function takes and makes on each of its devices. It is asked once. */
#pragma once

#include "record/feeds/xla/shapes.h"

struct executable {
    char name[96]; /* jit_step */
    /* In bytes. `aliased` is the part of the outputs that takes the place of donated arguments. */
    uint64_t arguments, outputs, aliased, temporaries;
    size_t output_count;
    const struct array_shape *output_shapes; /* one in the host's memory has no bytes */
};

/* Good until it is released; NULL if the plug-in does not say. */
const struct executable *executable_hold(pjrt_executable *handle);
/* Returns it, to be released once more. */
const struct executable *executable_hold_again(const struct executable *executable);
void executable_release(const struct executable *executable);
/* The plug-in is about to destroy it. */
void executable_forget(pjrt_executable *handle);
