/* llama.cpp's attempt to load and run one model, as far as it had come at a refusal. */
#pragma once

#include "frameworks/ggml/options.h"
#include "frameworks/ggml/stacks.h"

enum { MAX_CARDS = 16 };

struct card_use {
    int ordinal;
    uint64_t
        wanted[ROLE_COUNT]; /* by this model and its newest context, with the refused request */
    uint64_t room;          /* what they could have in all */
};

struct attempt {
    struct options options;
    struct purpose refused; /* its role is never unknown: CUDA's own use counts as scratch */
    bool is_cudas_own;
    struct card_use cards[MAX_CARDS]; /* in llama.cpp's order */
    unsigned card_count;
    const struct card_use *full; /* the one that refused */
    bool lacks_cards;            /* some that it would use have not been seen */
    bool is_companion;           /* a draft model or a projector came after the model */
    unsigned earlier_contexts;   /* that are still alive on the full card */
    uint64_t earlier_bytes;      /* theirs, and other models' */
};

/* NULL unless the refusal was of one of llama.cpp's buffers. It needs a shortage, and belongs to
 * the analysis. */
const struct attempt *attempt_of(struct analysis *analysis);
