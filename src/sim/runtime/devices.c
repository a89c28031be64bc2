#include "sim/runtime/devices.h"

#include "sim/runtime/runtime.h"

CUresult cudaDriverGetVersion(int *version) {
    return remembered(DRIVER(cuDriverGetVersion, 2020)(version));
}

CUresult cudaGetDeviceCount(int *count) {
    return remembered(start_driver() ?: DRIVER(cuDeviceGetCount, 2000)(count));
}

CUresult cudaDeviceGetAttribute(int *value, CUdevice_attribute attribute, int ordinal) {
    return remembered(DRIVER(cuDeviceGetAttribute, 2000)(value, attribute, ordinal));
}

CUresult cudaDeviceGetPCIBusId(char *text, int size, int ordinal) {
    return remembered(DRIVER(cuDeviceGetPCIBusId, 4010)(text, size, ordinal));
}

CUresult cudaDeviceCanAccessPeer(int *can, int ordinal, int peer) {
    return remembered(DRIVER(cuDeviceCanAccessPeer, 4000)(can, ordinal, peer));
}

/* No card can reach another, so copies between them go through the host. */
CUresult cudaDeviceEnablePeerAccess(int peer, unsigned flags) {
    return remembered(CUDA_ERROR_PEER_ACCESS_UNSUPPORTED);
}

CUresult cudaDeviceSetLimit(CUlimit limit, size_t value) {
    return IN_CONTEXT(DRIVER(cuCtxSetLimit, 3010)(limit, value));
}

CUresult cudaDeviceGetLimit(size_t *value, CUlimit limit) {
    return IN_CONTEXT(DRIVER(cuCtxGetLimit, 3010)(value, limit));
}

CUresult cudaGetDeviceFlags(unsigned *flags) {
    *flags = CU_CTX_MAP_HOST;
    return CUDA_SUCCESS;
}

/* NVIDIA's runtime makes a new context at the next call; this one makes it at once. */
CUresult cudaDeviceReset(void) {
    int device = 0;
    CUcontext context = NULL;
    cudaGetDevice(&device);
    return remembered(DRIVER(cuDevicePrimaryCtxReset, 11000)(device)
                          ?: DRIVER(cuDevicePrimaryCtxRetain, 7000)(&context, device));
}

SUCCEEDS(cudaSetDeviceFlags)
SUCCEEDS(cudaDeviceSetCacheConfig)
SUCCEEDS(cudaDeviceSetSharedMemConfig)
SUCCEEDS(cudaCtxResetPersistingL2Cache)
