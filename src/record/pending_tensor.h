/* The tensor that this thread is making, which owns the allocation or refusal seen meanwhile. */
#pragma once

#include "trace/format.h"

#include <stddef.h>

struct pending_tensor {
    const int64_t *sizes;
    const int64_t *strides; /* NULL when dense */
    size_t rank;
    uint8_t dtype;
};

/* Returns make(arguments), with `tensor` pending until that returns or throws. */
void *pending_tensor_during(const struct pending_tensor *tensor, void *(*make)(const void *),
                            const void *arguments);

enum tensor_fit {
    FIT_EXACT,        /* straight from the driver */
    FIT_POWER_OF_TWO, /* PyTorch's pinned allocator; exact too */
    FIT_WITHIN,       /* a block of the caching allocator */
};

/* Returns the number of the pending tensor's shape if an allocation of `bytes` can be its storage,
 * and otherwise 0. Needs the session's lock. */
uint32_t pending_tensor_claim(uint64_t bytes, enum tensor_fit fit);
