/* The text that is being written. */
#pragma once

#include "secrets/slice.h"

#define SECRET_MASK "***"

struct masked_text {
    char *start, *at, *last; /* `last` is kept for the NUL */
};

struct masked_text masked_text_in(char *out, size_t size);

/* Adds the piece, less the tokens that its shape shows. */
void masked_show(struct masked_text *out, struct slice piece);
/* Adds the mask in place of something. */
void masked_hide(struct masked_text *out);
