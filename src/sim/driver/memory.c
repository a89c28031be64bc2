/* The simulated driver's plain, pitched, managed, pinned and registered memory. */
#include "sim/driver/memory.h"

#include "sim/driver/blocks.h"
#include "sim/driver/capture.h"
#include "sim/driver/cards.h"
#include "sim/driver/contexts.h"
#include "sim/driver/entry.h"
#include "sim/driver/nodes.h"
#include "sim/driver/refusals.h"
#include "sim/driver/reserves.h"

enum { PITCH_STEP = 512 };

CUresult block_allocate(enum kind kind, size_t bytes, CUdeviceptr *address) {
    TRY(context_error());
    if (!address || bytes == 0)
        return CUDA_ERROR_INVALID_VALUE;
    CUcontext owner = current_context();
    int place = kind == PINNED ? SIMGPU_HOST : owner->device;
    struct block *block =
        block_add((struct block){.bytes = bytes, .kind = kind, .place = place, .owner = owner});
    if (!block)
        return CUDA_ERROR_OUT_OF_MEMORY;
    *address = block->address;
    return CUDA_SUCCESS;
}

CUresult cuMemAlloc_v2(CUdeviceptr *address, size_t bytes) {
    ENTER;
    return unsafe_call_error() ?: block_allocate(PLAIN, bytes, address);
}

CUresult cuMemAllocPitch_v2(CUdeviceptr *address, size_t *pitch, size_t width, size_t height,
                            unsigned element_bytes) {
    ENTER;
    size_t row = round_up(width, PITCH_STEP), bytes = 0;
    if ((element_bytes != 4 && element_bytes != 8 && element_bytes != 16) ||
        __builtin_mul_overflow(row, height, &bytes))
        return CUDA_ERROR_INVALID_VALUE;
    TRY(unsafe_call_error() ?: block_allocate(PLAIN, bytes, address));
    *pitch = row;
    return CUDA_SUCCESS;
}

CUresult cuMemAllocManaged(CUdeviceptr *address, size_t bytes, unsigned flags) {
    ENTER;
    if (flags != CU_MEM_ATTACH_GLOBAL && flags != CU_MEM_ATTACH_HOST)
        return CUDA_ERROR_INVALID_VALUE;
    return block_allocate(MANAGED, bytes, address);
}

CUresult cuMemFree_v2(CUdeviceptr address) {
    ENTER;
    struct block *block = block_at(address);
    if (!block)
        return address ? CUDA_ERROR_INVALID_VALUE : CUDA_SUCCESS;
    if (block->kind == GRAPH)
        return graph_block_free(block);
    if (block->kind == POOLED)
        pool_free(block);
    else if (block->kind == PLAIN || block->kind == MANAGED)
        block_remove(block);
    else
        return CUDA_ERROR_INVALID_VALUE;
    return CUDA_SUCCESS;
}

CUresult cuMemHostAlloc(void **address, size_t bytes, unsigned flags) {
    ENTER;
    return as_pin_result(block_allocate(PINNED, bytes, (CUdeviceptr *)address));
}

CUresult cuMemAllocHost_v2(void **address, size_t bytes) {
    ENTER;
    return as_pin_result(block_allocate(PINNED, bytes, (CUdeviceptr *)address));
}

CUresult cuMemFreeHost(void *address) {
    ENTER;
    return address ? block_free(PINNED, (CUdeviceptr)address) : CUDA_SUCCESS;
}

static CUresult host_register(CUdeviceptr address, size_t bytes) {
    TRY(context_error());
    if (!address || bytes == 0)
        return CUDA_ERROR_INVALID_VALUE;
    if (block_overlapping(address, bytes))
        return CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED;
    struct block wanted = {.address = address,
                           .bytes = bytes,
                           .kind = REGISTERED,
                           .place = SIMGPU_HOST,
                           .owner = current_context()};
    return block_add(wanted) ? CUDA_SUCCESS : as_pin_result(CUDA_ERROR_OUT_OF_MEMORY);
}

CUresult cuMemHostRegister(void *address, size_t bytes, unsigned flags) {
    ENTER;
    return host_register((CUdeviceptr)address, bytes);
}

CUresult cuMemHostRegister_v2(void *address, size_t bytes, unsigned flags) {
    ENTER;
    return host_register((CUdeviceptr)address, bytes);
}

CUresult cuMemHostUnregister(void *address) {
    ENTER;
    return block_free(REGISTERED, (CUdeviceptr)address) ? CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED
                                                        : CUDA_SUCCESS;
}

CUresult cuMemHostGetDevicePointer_v2(CUdeviceptr *on_device, void *address, unsigned flags) {
    ENTER;
    *on_device = (CUdeviceptr)address;
    return block_overlapping(*on_device, 1) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}
