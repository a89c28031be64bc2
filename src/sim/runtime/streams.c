/* The stand-in runtime's streams, events, kernels and copies. They go through the driver, which is
 * where errors surface. */
#include "sim/runtime/runtime.h"

cudaError_t cudaDeviceSynchronize(void) { return IN_CONTEXT(DRIVER(cuCtxSynchronize, 2000)()); }

cudaError_t cudaStreamCreateWithFlags(cudaStream_t *stream, unsigned flags) {
    return IN_CONTEXT(DRIVER(cuStreamCreate, 2000)(stream, flags));
}

cudaError_t cudaStreamCreate(cudaStream_t *stream) { return cudaStreamCreateWithFlags(stream, 0); }

cudaError_t cudaStreamCreateWithPriority(cudaStream_t *stream, unsigned flags, int priority) {
    return cudaStreamCreateWithFlags(stream, flags);
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
    return remembered(DRIVER(cuStreamDestroy, 4000)(stream));
}

cudaError_t cudaStreamQuery(cudaStream_t stream) {
    return IN_CONTEXT(DRIVER(cuStreamQuery, 2000)(stream));
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
    return IN_CONTEXT(DRIVER(cuStreamSynchronize, 2000)(stream));
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned flags) {
    return IN_CONTEXT(DRIVER(cuEventCreate, 2000)(event, flags));
}

cudaError_t cudaEventCreate(cudaEvent_t *event) { return cudaEventCreateWithFlags(event, 0); }

cudaError_t cudaEventDestroy(cudaEvent_t event) {
    return remembered(DRIVER(cuEventDestroy, 4000)(event));
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
    return IN_CONTEXT(DRIVER(cuEventRecord, 2000)(event, stream));
}

cudaError_t cudaEventRecordWithFlags(cudaEvent_t event, cudaStream_t stream, unsigned flags) {
    return cudaEventRecord(event, stream);
}

cudaError_t cudaEventQuery(cudaEvent_t event) {
    return remembered(DRIVER(cuEventQuery, 2000)(event));
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
    return remembered(DRIVER(cuEventSynchronize, 2000)(event));
}

cudaError_t cudaMemcpyAsync(void *to, const void *from, size_t bytes, enum cudaMemcpyKind kind,
                            cudaStream_t stream) {
    return IN_CONTEXT(
        DRIVER(cuMemcpyAsync, 4000)((CUdeviceptr)to, (CUdeviceptr)from, bytes, stream));
}

cudaError_t cudaMemcpy(void *to, const void *from, size_t bytes, enum cudaMemcpyKind kind) {
    if (kind != cudaMemcpyDeviceToHost)
        return cudaMemcpyAsync(to, from, bytes, kind, NULL);
    return IN_CONTEXT(DRIVER(cuMemcpyDtoH, 3020)(to, (CUdeviceptr)from, bytes));
}

cudaError_t cudaMemcpyPeerAsync(void *to, int to_device, const void *from, int from_device,
                                size_t bytes, cudaStream_t stream) {
    return cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToDevice, stream);
}

cudaError_t cudaLaunchKernel(const void *kernel, dim3 grid, dim3 block, void **arguments,
                             size_t shared_bytes, cudaStream_t stream) {
    return IN_CONTEXT(
        DRIVER(cuLaunchKernel, 4000)((CUfunction)kernel, grid.x, grid.y, grid.z, block.x, block.y,
                                     block.z, (unsigned)shared_bytes, stream, arguments, NULL));
}

#if CUDART_VERSION >= 11080
cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t *launch, const void *kernel,
                                void **arguments) {
    return cudaLaunchKernel(kernel, launch->gridDim, launch->blockDim, arguments,
                            launch->dynamicSmemBytes, launch->stream);
}
#endif

/* nvcc turns <<<...>>> into a push, and the kernel's stub into a pop and a launch. */
static __thread struct launch {
    dim3 grid, block;
    size_t shared_bytes;
    cudaStream_t stream;
} pushed;

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared_bytes,
                                     cudaStream_t stream) {
    pushed = (struct launch){grid, block, shared_bytes, stream};
    return 0;
}

cudaError_t __cudaPopCallConfiguration(dim3 *grid, dim3 *block, size_t *shared_bytes,
                                       cudaStream_t *stream) {
    *grid = pushed.grid;
    *block = pushed.block;
    *shared_bytes = pushed.shared_bytes;
    *stream = pushed.stream;
    return cudaSuccess;
}

cudaError_t __cudaLaunchKernel(const void *kernel, dim3 grid, dim3 block, void **arguments,
                               size_t shared_bytes, cudaStream_t stream) {
    return cudaLaunchKernel(kernel, grid, block, arguments, shared_bytes, stream);
}
