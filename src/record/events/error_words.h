/* What the message of an exception says about GPU memory. */
#pragma once

#include <stdbool.h>

enum error_meaning {
    MEANS_NOTHING,
    MEANS_CUDA_FAILED, /* out of memory if a refusal has just come, and otherwise anything */
    MEANS_SOME_MEMORY, /* out of memory, but perhaps not CUDA's */
    MEANS_CUDA_MEMORY,
};

struct error_words {
    enum error_meaning meaning;
    /* The telling words. They come from a table or are a status's name, so none is the user's. */
    char text[64];
    char disguise[64]; /* the same, if they mislead; else empty */
};

struct error_words error_words_in(const char *message);
/* It retells another process's error, and so means nothing here. */
bool error_is_relayed(const char *message);
