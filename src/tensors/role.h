/* What memory is for. */
#pragma once

#include <stdbool.h>

enum role {
    ROLE_UNKNOWN,
    ROLE_PARAMETER,
    ROLE_GRADIENT,
    ROLE_OPTIMIZER,
    ROLE_BUFFER,
    ROLE_ACTIVATION,
    ROLE_TEMPORARY,
    ROLE_INPUT,
    ROLE_WORKSPACE,
    ROLE_COMMUNICATION,
    ROLE_KV_CACHE,
    ROLE_COMPUTE_BUFFER,
    ROLE_SCRATCH_POOL,
    ROLE_COUNT,
};

static inline const char *role_name(enum role role) {
    static const char *const names[] = {
        "unknown",    "parameter",      "gradient",    "optimizer", "buffer",
        "activation", "temporary",      "input",       "workspace", "communication",
        "kv_cache",   "compute_buffer", "scratch_pool"};
    return names[role];
}

/* A model's or an optimizer's, and so there whatever the batch. */
static inline bool role_is_state(enum role role) {
    return role >= ROLE_PARAMETER && role <= ROLE_BUFFER;
}
