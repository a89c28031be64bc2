/* The stand-in runtime's copies and fills. The driver decides which are real. */
#include "sim/pages.h"
#include "sim/runtime/runtime.h"

enum { DEVICE_TO_HOST = 2, DEVICE_TO_DEVICE = 3 };

CUresult cudaMemcpyAsync(void *to, const void *from, size_t bytes, int kind, CUstream stream) {
    return IN_CONTEXT(
        DRIVER(cuMemcpyAsync, 4000)((CUdeviceptr)to, (CUdeviceptr)from, bytes, stream));
}

CUresult cudaMemcpy(void *to, const void *from, size_t bytes, int kind) {
    if (kind != DEVICE_TO_HOST)
        return cudaMemcpyAsync(to, from, bytes, kind, NULL);
    return IN_CONTEXT(DRIVER(cuMemcpyDtoH, 3020)(to, (CUdeviceptr)from, bytes));
}

CUresult cudaMemcpyPeerAsync(void *to, int to_device, const void *from, int from_device,
                             size_t bytes, CUstream stream) {
    return cudaMemcpyAsync(to, from, bytes, DEVICE_TO_DEVICE, stream);
}

CUresult cudaMemcpyPeer(void *to, int to_device, const void *from, int from_device, size_t bytes) {
    return cudaMemcpyAsync(to, from, bytes, DEVICE_TO_DEVICE, NULL);
}

CUresult cudaMemsetAsync(void *to, int value, size_t bytes, CUstream stream) {
    return IN_CONTEXT(
        DRIVER(cuMemsetD8Async, 3020)((CUdeviceptr)to, (unsigned char)value, bytes, stream));
}

CUresult cudaMemset(void *to, int value, size_t bytes) {
    return cudaMemsetAsync(to, value, bytes, NULL);
}

CUresult cudaMemcpy2DAsync(char *to, size_t to_pitch, const char *from, size_t from_pitch,
                           size_t width, size_t height, int kind, CUstream stream) {
    bool is_real = width * height <= copy_limit();
    CUresult status = CUDA_SUCCESS;
    for (size_t row = 0; row < height && !status; row++, to += to_pitch, from += from_pitch)
        status = is_real ? cudaMemcpyAsync(to, from, width, kind, stream)
                         : cudaMemsetAsync(to, 0, width, stream);
    return status;
}

CUresult cudaMemcpy2D(char *to, size_t to_pitch, const char *from, size_t from_pitch, size_t width,
                      size_t height, int kind) {
    return cudaMemcpy2DAsync(to, to_pitch, from, from_pitch, width, height, kind, NULL);
}

/* Only kernels read a module's variables, so they are not kept. */
SUCCEEDS(cudaMemcpyToSymbol)
SUCCEEDS(cudaMemcpyToSymbolAsync)

CUresult cudaMemcpyFromSymbol(void *to, const void *symbol, size_t bytes) {
    pages_clear(to, bytes);
    return CUDA_SUCCESS;
}
ALIAS(cudaMemcpyFromSymbol, cudaMemcpyFromSymbolAsync);

/* A symbol is the address of a variable of the same size on the host. */
CUresult cudaGetSymbolAddress(const void **address, const void *symbol) {
    *address = symbol;
    return CUDA_SUCCESS;
}

PTDS(cudaMemcpy);
PTDS(cudaMemcpy2D);
PTDS(cudaMemset);
PTSZ(cudaMemcpyAsync);
PTSZ(cudaMemcpy2DAsync);
PTSZ(cudaMemsetAsync);
