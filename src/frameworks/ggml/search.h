/* Looks for the smallest changes to llama.cpp's settings with which all of its buffers fit. */
#pragma once

#include "frameworks/ggml/basis.h"

/* Each changes one setting as little as it can, or else as it says. */
enum lever {
    LEVER_NONE,       /* only what costs the user nothing: flash attention and a better split */
    LEVER_MICROBATCH, /* a power of two */
    LEVER_CONTEXT,
    LEVER_QUANTISE, /* and then the context, if need be */
    LEVER_EXPERTS,
    LEVER_LAYERS,
    LEVER_CONTEXT_AND_LAYERS, /* a usual context, and the layers that fit beside it */
    LEVER_END,
};

/* Changes `settings`, and returns whether they then fit. */
bool pull(const struct basis *basis, enum lever lever, struct settings *settings);

/* The failed run's, with flash attention if it can be used. */
struct settings settings_with_flash(const struct basis *basis);
bool fits(const struct basis *basis, const struct settings *settings);
