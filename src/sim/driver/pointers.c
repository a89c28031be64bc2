/* What the simulated driver says about a pointer. */
#include "sim/driver/blocks.h"
#include "sim/driver/cards.h"
#include "sim/driver/contexts.h"
#include "sim/driver/entry.h"
#include "sim/driver/variables.h"

static CUresult describe(const struct block *block, CUdeviceptr address,
                         CUpointer_attribute attribute, void *answer) {
    bool on_host = block && block->place == SIMGPU_HOST;
    switch (attribute) {
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
        *(unsigned *)answer = on_host ? CU_MEMORYTYPE_HOST : block ? CU_MEMORYTYPE_DEVICE : 0;
        return CUDA_SUCCESS;
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL:
        /* Host memory has an ordinal too: that of the context that pinned it. */
        if (on_host)
            *(int *)answer = block->owner ? block->owner->device : 0;
        else
            *(int *)answer = block ? block->place : CU_DEVICE_INVALID;
        return CUDA_SUCCESS;
    case CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE:
        *(CUmemoryPool *)answer = block ? block->pool : NULL;
        return CUDA_SUCCESS;
    case CU_POINTER_ATTRIBUTE_IS_MANAGED:
        *(unsigned *)answer = block && block->kind == MANAGED;
        return CUDA_SUCCESS;
    case CU_POINTER_ATTRIBUTE_DEVICE_POINTER:
        *(CUdeviceptr *)answer = block ? address : 0;
        return CUDA_SUCCESS;
    case CU_POINTER_ATTRIBUTE_HOST_POINTER:
        *(CUdeviceptr *)answer = on_host || (block && block->kind == MANAGED) ? address : 0;
        return CUDA_SUCCESS;
    case CU_POINTER_ATTRIBUTE_CONTEXT:
        *(CUcontext *)answer = block ? block->owner : NULL;
        return CUDA_SUCCESS;
    case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR:
        *(CUdeviceptr *)answer = block ? block->address : 0;
        return CUDA_SUCCESS;
    case CU_POINTER_ATTRIBUTE_RANGE_SIZE:
        *(size_t *)answer = block ? block->bytes : 0;
        return CUDA_SUCCESS;
    default:
        return CUDA_ERROR_INVALID_VALUE;
    }
}

static const struct block *block_holding(CUdeviceptr address) {
    return block_at(address) ?: block_overlapping(address, 1) ?: variables_holding(address);
}

/* An unknown pointer gets null answers from this one, and an error from the others. */
CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute *attributes, void **answers,
                                CUdeviceptr address) {
    ENTER;
    const struct block *block = block_holding(address);
    for (unsigned i = 0; i < count; i++)
        TRY(describe(block, address, attributes[i], answers[i]));
    return CUDA_SUCCESS;
}

CUresult cuPointerGetAttribute(void *answer, CUpointer_attribute attribute, CUdeviceptr address) {
    ENTER;
    const struct block *block = block_holding(address);
    return block ? describe(block, address, attribute, answer) : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuMemGetAddressRange_v2(CUdeviceptr *start, size_t *bytes, CUdeviceptr address) {
    ENTER;
    const struct block *block = block_holding(address);
    if (!block)
        return CUDA_ERROR_NOT_FOUND;
    if (start)
        *start = block->address;
    if (bytes)
        *bytes = block->bytes;
    return CUDA_SUCCESS;
}
