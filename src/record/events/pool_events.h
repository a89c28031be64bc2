/* Records from a framework's pool, or from one that the program describes. */
#pragma once

#include "record/core/origin.h"
#include "record/events/pending_tensor.h"

struct pool_request {
    struct pool_id pool;
    int device;
    uint64_t stream;
    uint64_t bytes;
    const struct stated_shape *shape; /* if NULL, that of the pending tensor */
};

void record_block(const struct pool_request *request, uint64_t address);
/* With its native stack however small it is, since that tells its role. */
void record_unwound_block(const struct pool_request *request, uint64_t address);
void record_block_free(struct pool_id pool, int device, uint64_t address);
void record_pool_oom(const struct pool_request *request, uint64_t allocated, uint64_t reserved);
/* `limit` is the most that the pool may hold on that device, or 0 if it has none. */
void record_limited_pool_oom(const struct pool_request *request, uint64_t allocated,
                             uint64_t reserved, uint64_t limit);
