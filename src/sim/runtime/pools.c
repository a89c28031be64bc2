/* The stand-in runtime's stream-ordered pools, for PyTorch's cudaMallocAsync backend. */
#include "sim/runtime/runtime.h"

CUresult cudaMallocAsync(void **address, size_t bytes, CUstream stream) {
    return IN_CONTEXT(DRIVER(cuMemAllocAsync, 11020)((CUdeviceptr *)address, bytes, stream));
}

CUresult cudaFreeAsync(void *address, CUstream stream) {
    return IN_CONTEXT(DRIVER(cuMemFreeAsync, 11020)((CUdeviceptr)address, stream));
}

CUresult cudaDeviceGetDefaultMemPool(CUmemoryPool *pool, int ordinal) {
    return remembered(DRIVER(cuDeviceGetDefaultMemPool, 11020)(pool, ordinal));
}

CUresult cudaMemPoolGetAttribute(CUmemoryPool pool, CUmemPool_attribute attribute, void *value) {
    return remembered(DRIVER(cuMemPoolGetAttribute, 11020)(pool, attribute, value));
}

CUresult cudaMemPoolSetAttribute(CUmemoryPool pool, CUmemPool_attribute attribute, void *value) {
    return remembered(DRIVER(cuMemPoolSetAttribute, 11020)(pool, attribute, value));
}

CUresult cudaMemPoolTrimTo(CUmemoryPool pool, size_t keep) {
    return remembered(DRIVER(cuMemPoolTrimTo, 11020)(pool, keep));
}

CUresult cudaMallocFromPoolAsync(void **address, size_t bytes, CUmemoryPool pool, CUstream stream) {
    return IN_CONTEXT(
        DRIVER(cuMemAllocFromPoolAsync, 11020)((CUdeviceptr *)address, bytes, pool, stream));
}

CUresult cudaMemPoolCreate(CUmemoryPool *pool, const CUmemPoolProps *properties) {
    return IN_CONTEXT(DRIVER(cuMemPoolCreate, 11020)(pool, properties));
}

CUresult cudaMemPoolDestroy(CUmemoryPool pool) {
    return remembered(DRIVER(cuMemPoolDestroy, 11020)(pool));
}

CUresult cudaDeviceGetMemPool(CUmemoryPool *pool, int ordinal) {
    return remembered(DRIVER(cuDeviceGetMemPool, 11020)(pool, ordinal));
}

CUresult cudaDeviceSetMemPool(int ordinal, CUmemoryPool pool) {
    return remembered(DRIVER(cuDeviceSetMemPool, 11020)(ordinal, pool));
}

SUCCEEDS(cudaMemPoolSetAccess)

PTSZ(cudaMallocAsync);
PTSZ(cudaMallocFromPoolAsync);
PTSZ(cudaFreeAsync);
