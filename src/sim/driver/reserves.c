#include "sim/driver/reserves.h"

#include "sim/driver/blocks.h"
#include "sim/driver/cards.h"
#include "sim/driver/charges.h"
#include "sim/driver/entry.h"

#include <stdlib.h>
#include <sys/param.h>

enum { STEP = 32 << 20 };

static CUmemoryPool pools;

bool pool_make_room(CUmemoryPool pool, uint64_t bytes) {
    if (bytes > INT64_MAX)
        return false;
    uint64_t needed = round_up(pool->used + bytes, STEP);
    if (needed > pool->reserved && !charge(pool->place, needed - pool->reserved))
        return false;
    pool->reserved = MAX(pool->reserved, needed);
    pool->reserved_high = MAX(pool->reserved_high, pool->reserved);
    return true;
}

void pool_use(CUmemoryPool pool, uint64_t bytes) {
    pool->used += bytes;
    pool->used_high = MAX(pool->used_high, pool->used);
}

void pool_trim(CUmemoryPool pool, uint64_t keep) {
    if (keep >= pool->reserved)
        return;
    uint64_t kept = round_up(MAX(keep, pool->used), STEP);
    cards_give_back(pool->place, pool->reserved - kept);
    pool->reserved = kept;
}

void pools_release_excess(void) {
    for (CUmemoryPool pool = pools; pool; pool = pool->next)
        pool_trim(pool, pool->threshold / STEP * STEP);
}

CUmemoryPool pool_new(int place) {
    CUmemoryPool pool = malloc(sizeof *pool);
    *pool = (struct CUmemPoolHandle_st){.place = place, .next = pools};
    return pools = pool;
}

static void delete_if_finished(CUmemoryPool pool) {
    if (!pool->destroyed || pool->used)
        return;
    pool_trim(pool, 0);
    CUmemoryPool *link = &pools;
    while (*link != pool)
        link = &(*link)->next;
    *link = pool->next;
    free(pool);
}

void pool_destroy(CUmemoryPool pool) {
    pool->destroyed = true;
    delete_if_finished(pool);
}

void pool_free(struct block *block) {
    CUmemoryPool pool = block->pool;
    pool->used -= block->bytes;
    block_remove(block);
    delete_if_finished(pool);
}

CUresult pool_handle_error(CUmemoryPool handle) {
    for (CUmemoryPool pool = pools; pool; pool = pool->next)
        if (pool == handle && !pool->destroyed)
            return CUDA_SUCCESS;
    return CUDA_ERROR_INVALID_VALUE;
}
