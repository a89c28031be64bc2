/* The simulated driver's stream-ordered pools. They keep totals only, so they never fragment. */
#include "sim/driver/driver.h"

#include <stdlib.h>
#include <sys/param.h>

enum { STEP = 32 << 20 };

static CUmemoryPool pools, defaults[MAX_CARDS], chosen[MAX_CARDS];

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

static CUmemoryPool new_pool(int place) {
    CUmemoryPool pool = malloc(sizeof *pool);
    *pool = (struct CUmemPoolHandle_st){.place = place, .next = pools};
    return pools = pool;
}

/* A destroyed pool lasts until its last block is freed. */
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

void pool_free(struct block *block) {
    CUmemoryPool pool = block->pool;
    pool->used -= block->bytes;
    block_remove(block);
    delete_if_finished(pool);
}

static CUresult handle_error(CUmemoryPool handle) {
    for (CUmemoryPool pool = pools; pool; pool = pool->next)
        if (pool == handle && !pool->destroyed)
            return CUDA_SUCCESS;
    return CUDA_ERROR_INVALID_VALUE;
}

static CUmemoryPool default_pool(CUdevice device) {
    return defaults[device] = defaults[device] ?: new_pool(device);
}

static CUmemoryPool current_pool(CUdevice device) { return chosen[device] ?: default_pool(device); }

CUresult cuDeviceGetDefaultMemPool(CUmemoryPool *pool, CUdevice device) {
    ENTER;
    if (!cards_exist(device))
        return CUDA_ERROR_INVALID_DEVICE;
    *pool = default_pool(device);
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetMemPool(CUmemoryPool *pool, CUdevice device) {
    ENTER;
    if (!cards_exist(device))
        return CUDA_ERROR_INVALID_DEVICE;
    *pool = current_pool(device);
    return CUDA_SUCCESS;
}

CUresult cuDeviceSetMemPool(CUdevice device, CUmemoryPool pool) {
    ENTER;
    if (!cards_exist(device) || handle_error(pool) || pool->place != device)
        return CUDA_ERROR_INVALID_VALUE;
    chosen[device] = pool;
    return CUDA_SUCCESS;
}

CUresult cuMemPoolCreate(CUmemoryPool *pool, const CUmemPoolProps *properties) {
    ENTER;
    int place = 0;
    TRY(place_of(properties->location, &place));
    if (properties->allocType != CU_MEM_ALLOCATION_TYPE_PINNED)
        return CUDA_ERROR_NOT_SUPPORTED;
    *pool = new_pool(place);
    return CUDA_SUCCESS;
}

CUresult cuMemPoolDestroy(CUmemoryPool pool) {
    ENTER;
    TRY(handle_error(pool));
    if (pool->place != SIMGPU_HOST && pool == defaults[pool->place])
        return CUDA_ERROR_INVALID_VALUE;
    if (pool->place != SIMGPU_HOST && pool == chosen[pool->place])
        chosen[pool->place] = NULL;
    pool->destroyed = true;
    delete_if_finished(pool);
    return CUDA_SUCCESS;
}

CUresult cuMemPoolTrimTo(CUmemoryPool pool, size_t keep) {
    ENTER;
    TRY(handle_error(pool));
    pool_trim(pool, keep);
    return CUDA_SUCCESS;
}

CUresult cuMemPoolGetAttribute(CUmemoryPool pool, CUmemPool_attribute attribute, void *value) {
    ENTER;
    TRY(unsafe_call_error() ?: handle_error(pool));
    const uint64_t values[] = {
        [CU_MEMPOOL_ATTR_RELEASE_THRESHOLD] = pool->threshold,
        [CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT] = pool->reserved,
        [CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH] = pool->reserved_high,
        [CU_MEMPOOL_ATTR_USED_MEM_CURRENT] = pool->used,
        [CU_MEMPOOL_ATTR_USED_MEM_HIGH] = pool->used_high,
    };
    if (attribute >= sizeof values / sizeof *values)
        return CUDA_ERROR_INVALID_VALUE;
    if (attribute < CU_MEMPOOL_ATTR_RELEASE_THRESHOLD)
        *(int *)value = 1; /* the rules for reuse, which are moot when work takes no time */
    else
        *(cuuint64_t *)value = values[attribute];
    return CUDA_SUCCESS;
}

CUresult cuMemPoolSetAttribute(CUmemoryPool pool, CUmemPool_attribute attribute, void *value) {
    ENTER;
    TRY(handle_error(pool));
    if (attribute == CU_MEMPOOL_ATTR_RELEASE_THRESHOLD)
        pool->threshold = *(cuuint64_t *)value;
    else if (attribute == CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH)
        pool->reserved_high = pool->reserved;
    else if (attribute == CU_MEMPOOL_ATTR_USED_MEM_HIGH)
        pool->used_high = pool->used;
    else if (attribute > CU_MEMPOOL_ATTR_RELEASE_THRESHOLD)
        return CUDA_ERROR_INVALID_VALUE;
    return CUDA_SUCCESS;
}

/* A null pool is the current one of the stream's device. */
static CUresult allocate(CUdeviceptr *address, size_t bytes, CUmemoryPool pool, CUstream stream) {
    TRY(find_stream(&stream) ?: spoiled_error(stream));
    pool = pool ?: current_pool(stream->device);
    if (bytes == 0) {
        *address = 0;
        return CUDA_SUCCESS;
    }
    if (stream->capture)
        return graph_add_allocation(stream->capture, pool->place, bytes, address);
    struct block wanted = {.bytes = bytes, .kind = POOLED, .place = pool->place, .pool = pool};
    const struct block *block = pool_make_room(pool, bytes) ? block_add(wanted) : NULL;
    if (!block)
        return CUDA_ERROR_OUT_OF_MEMORY;
    pool_use(pool, bytes);
    *address = block->address;
    return CUDA_SUCCESS;
}

static CUresult deallocate(CUdeviceptr address, CUstream stream) {
    TRY(find_stream(&stream) ?: spoiled_error(stream));
    struct block *block = block_at(address);
    if (!block)
        return address ? CUDA_ERROR_INVALID_VALUE : CUDA_SUCCESS;
    if (stream->capture)
        return graph_add_free(stream->capture, block);
    if (block->kind == GRAPH)
        return graph_block_free(block);
    if (block->kind != POOLED)
        return block_free(PLAIN, address);
    pool_free(block);
    return CUDA_SUCCESS;
}

WITH_TWIN(cuMemAllocAsync, (CUdeviceptr * address, size_t bytes, CUstream stream),
          allocate(address, bytes, NULL, stream))

WITH_TWIN(cuMemAllocFromPoolAsync,
          (CUdeviceptr * address, size_t bytes, CUmemoryPool pool, CUstream stream),
          handle_error(pool) ?: allocate(address, bytes, pool, stream))

WITH_TWIN(cuMemFreeAsync, (CUdeviceptr address, CUstream stream), deallocate(address, stream))
