/* The simulated driver's stream-ordered pools. */
#include "sim/driver/blocks.h"
#include "sim/driver/capture.h"
#include "sim/driver/cards.h"
#include "sim/driver/devices.h"
#include "sim/driver/entry.h"
#include "sim/driver/nodes.h"
#include "sim/driver/reserves.h"
#include "sim/driver/streams.h"

static CUmemoryPool defaults[MAX_CARDS], chosen[MAX_CARDS];

static CUmemoryPool default_pool(CUdevice device) {
    return defaults[device] = defaults[device] ?: pool_new(device);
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
    if (!cards_exist(device) || pool_handle_error(pool) || pool->place != device)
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
    *pool = pool_new(place);
    return CUDA_SUCCESS;
}

CUresult cuMemPoolDestroy(CUmemoryPool pool) {
    ENTER;
    TRY(pool_handle_error(pool));
    if (pool->place != SIMGPU_HOST && pool == defaults[pool->place])
        return CUDA_ERROR_INVALID_VALUE;
    if (pool->place != SIMGPU_HOST && pool == chosen[pool->place])
        chosen[pool->place] = NULL;
    pool_destroy(pool);
    return CUDA_SUCCESS;
}

CUresult cuMemPoolTrimTo(CUmemoryPool pool, size_t keep) {
    ENTER;
    TRY(pool_handle_error(pool));
    pool_trim(pool, keep);
    return CUDA_SUCCESS;
}

CUresult cuMemPoolGetAttribute(CUmemoryPool pool, CUmemPool_attribute attribute, void *value) {
    ENTER;
    TRY(unsafe_call_error() ?: pool_handle_error(pool));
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
    TRY(pool_handle_error(pool));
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
          pool_handle_error(pool) ?: allocate(address, bytes, pool, stream))

WITH_TWIN(cuMemFreeAsync, (CUdeviceptr address, CUstream stream), deallocate(address, stream))
