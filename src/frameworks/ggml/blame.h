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

/* What was wanted for the role on the full card, with the refused request. */
static inline uint64_t blamed_bytes(const struct blame *blame) {
    return blame->role ? blame->attempt->full->wanted[blame->role] : 0;
}
