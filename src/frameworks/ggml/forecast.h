/* What llama.cpp would take on each card with given settings, once its context is full. */
#pragma once

#include "frameworks/ggml/attempt.h"
#include "frameworks/ggml/model_file.h"

enum { CONTEXT_STEP = 256 }; /* llama.cpp rounds each sequence's context up to this */

struct settings {
    unsigned layers;           /* on the cards, as -ngl counts them */
    unsigned split[MAX_CARDS]; /* how many of those each has */
    unsigned cpu_expert_layers;
    uint64_t tokens, microbatch;
    bool has_flash;
    bool is_quantised; /* the cache is changed to q8_0 */
};

/* The model, and how the failed run was seen to differ from the formulas. */
struct basis {
    const struct attempt *attempt;
    struct model_file *model;
    struct settings now;
    enum era era;
    uint64_t streams;      /* caches among which the context is divided */
    bool assumes_tokens;   /* llama.cpp had not chosen a context yet */
    bool knows_placement;  /* the file's layers explain the weights, so they can be moved */
    bool has_narrow_cache; /* it is quantised already */
    uint64_t extra_compute[MAX_CARDS], extra_scratch[MAX_CARDS];
};

struct demand {
    uint64_t weights, cache, compute, scratch;
};

static inline uint64_t demand_total(struct demand demand) {
    return demand.weights + demand.cache + demand.compute + demand.scratch;
}

struct demand demand_on(const struct basis *basis, const struct settings *settings, unsigned card);
/* By the model's file. The era has to be known. */
uint64_t weights_on(const struct basis *basis, const struct settings *settings, unsigned card);

bool has_same_placement(const struct settings *left, const struct settings *right);
