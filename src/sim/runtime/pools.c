/* The stand-in runtime's stream-ordered pools, for PyTorch's cudaMallocAsync backend. */
#include "sim/runtime/runtime.h"

cudaError_t cudaMallocAsync(void **address, size_t bytes, cudaStream_t stream) {
    return IN_CONTEXT(DRIVER(cuMemAllocAsync, 11020)((CUdeviceptr *)address, bytes, stream));
}

cudaError_t cudaFreeAsync(void *address, cudaStream_t stream) {
    return IN_CONTEXT(DRIVER(cuMemFreeAsync, 11020)((CUdeviceptr)address, stream));
}

cudaError_t cudaDeviceGetDefaultMemPool(cudaMemPool_t *pool, int ordinal) {
    return remembered(DRIVER(cuDeviceGetDefaultMemPool, 11020)(pool, ordinal));
}

cudaError_t cudaMemPoolGetAttribute(cudaMemPool_t pool, enum cudaMemPoolAttr attribute,
                                    void *value) {
    return remembered(
        DRIVER(cuMemPoolGetAttribute, 11020)(pool, (CUmemPool_attribute)attribute, value));
}

cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t pool, enum cudaMemPoolAttr attribute,
                                    void *value) {
    return remembered(
        DRIVER(cuMemPoolSetAttribute, 11020)(pool, (CUmemPool_attribute)attribute, value));
}

cudaError_t cudaMemPoolTrimTo(cudaMemPool_t pool, size_t keep) {
    return remembered(DRIVER(cuMemPoolTrimTo, 11020)(pool, keep));
}
