/* What the simulated driver says about a pointer. An unknown one gets null answers, not an error.
 */
#include "sim/driver/driver.h"

static CUresult describe(const struct block *block, CUpointer_attribute attribute, void *answer) {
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
    default:
        return CUDA_ERROR_INVALID_VALUE;
    }
}

CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute *attributes, void **answers,
                                CUdeviceptr address) {
    ENTER;
    const struct block *block = block_at(address) ?: block_overlapping(address, 1);
    for (unsigned i = 0; i < count; i++)
        TRY(describe(block, attributes[i], answers[i]));
    return CUDA_SUCCESS;
}
