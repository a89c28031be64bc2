#include "words/owner.h"

#include "base/phrase.h"
#include "measure/thresholds.h"

static const char *const role_words[] = {[ROLE_PARAMETER] = "weights",
                                         [ROLE_GRADIENT] = "gradients",
                                         [ROLE_OPTIMIZER] = "optimizer state",
                                         [ROLE_BUFFER] = "buffers",
                                         [ROLE_ACTIVATION] = "activations",
                                         [ROLE_TEMPORARY] = "temporaries",
                                         [ROLE_INPUT] = "inputs",
                                         [ROLE_WORKSPACE] = "workspaces",
                                         [ROLE_COMMUNICATION] = "communication buffers",
                                         [ROLE_KV_CACHE] = "KV cache",
                                         [ROLE_COMPUTE_BUFFER] = "compute buffers",
                                         [ROLE_SCRATCH_POOL] = "scratch space",
                                         [ROLE_UNKNOWN] = "other memory"};

const char *phrase_memory_of_role(enum role role) { return role_words[role]; }

static bool has_some(const struct owner *owner, enum role role) {
    return is_share(owner->by_role[role], owner->bytes, LISTED_SHARE);
}

const char *phrase_owned(const struct owner *owner) {
    if (owner->kind == OWNED_BY_GRAPH)
        return "saved for backward";
    if (owner->kind == OWNED_BY_VARIABLE && owner->role == ROLE_UNKNOWN) {
        const struct pool *pool = ((const struct allocation *)owner->allocations->pdata[0])->pool;
        bool has_own_word = pool && pool->framework != &generic_framework;
        return phrase_count(owner->allocations->len,
                            has_own_word ? pool->framework->words.block : "tensor");
    }
    if (has_some(owner, ROLE_PARAMETER) && has_some(owner, ROLE_GRADIENT))
        return "weights and gradients";
    return role_words[owner->role];
}
