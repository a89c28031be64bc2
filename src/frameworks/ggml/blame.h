/* Which of llama.cpp's buffers a refusal is put down to. It need not be the one that was refused.
 */
#pragma once

#include "causes/cause.h"
#include "frameworks/ggml/search.h"

struct blame {
    enum role role; /* unknown if the refusal was not llama.cpp's */
    const struct attempt *attempt;
    const struct basis *basis; /* NULL if there is no forecast */
    const char *why_no_basis;
};

struct blame blame_of(struct analysis *analysis);
