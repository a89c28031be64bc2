#include "sim/runtime/memory.h"

#include "sim/runtime/graphs.h"
#include "sim/runtime/runtime.h"

/* PyTorch calls this for an OOM's message even during a capture. The simulated driver forbids that
 * only to keep the recorder careful, so the runtime excuses itself. */
CUresult cudaMemGetInfo(size_t *free_bytes, size_t *total) {
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    cudaThreadExchangeStreamCaptureMode(&mode);
    CUresult error = IN_CONTEXT(DRIVER(cuMemGetInfo, 3020)(free_bytes, total));
    cudaThreadExchangeStreamCaptureMode(&mode);
    return error;
}

CUresult cudaMalloc(void **address, size_t bytes) {
    return IN_CONTEXT(DRIVER(cuMemAlloc, 3020)((CUdeviceptr *)address, bytes));
}

CUresult cudaFree(void *address) {
    return IN_CONTEXT(DRIVER(cuMemFree, 3020)((CUdeviceptr)address));
}

CUresult cudaHostAlloc(void **address, size_t bytes, unsigned flags) {
    return IN_CONTEXT(DRIVER(cuMemHostAlloc, 2020)(address, bytes, flags));
}

CUresult cudaMallocHost(void **address, size_t bytes) {
    return IN_CONTEXT(DRIVER(cuMemHostAlloc, 2020)(address, bytes, 0));
}

CUresult cudaFreeHost(void *address) { return IN_CONTEXT(DRIVER(cuMemFreeHost, 2000)(address)); }

CUresult cudaMallocManaged(void **address, size_t bytes, unsigned flags) {
    return IN_CONTEXT(DRIVER(cuMemAllocManaged, 6000)((CUdeviceptr *)address, bytes, flags));
}

CUresult cudaHostRegister(void *address, size_t bytes, unsigned flags) {
    return IN_CONTEXT(DRIVER(cuMemHostRegister, 6050)(address, bytes, flags));
}

CUresult cudaHostUnregister(void *address) {
    return IN_CONTEXT(DRIVER(cuMemHostUnregister, 4000)(address));
}

CUresult cudaMallocPitch(void **address, size_t *pitch, size_t width, size_t height) {
    return IN_CONTEXT(
        DRIVER(cuMemAllocPitch, 3020)((CUdeviceptr *)address, pitch, width, height, 16));
}

CUresult cudaHostGetDevicePointer(void **on_device, void *address, unsigned flags) {
    return IN_CONTEXT(
        DRIVER(cuMemHostGetDevicePointer, 3020)((CUdeviceptr *)on_device, address, flags));
}

/* The start of cudaPointerAttributes, which is the same in each CUDA. */
struct pointer_attributes {
    unsigned type;
    int device;
    void *on_device, *on_host;
};

CUresult cudaPointerGetAttributes(struct pointer_attributes *pointer, const void *address) {
    enum { MEMORY_TYPE_MANAGED = 3 };
    unsigned is_managed = 0;
    CUpointer_attribute attributes[] = {
        CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
        CU_POINTER_ATTRIBUTE_DEVICE_POINTER, CU_POINTER_ATTRIBUTE_HOST_POINTER,
        CU_POINTER_ATTRIBUTE_IS_MANAGED};
    void *answers[] = {&pointer->type, &pointer->device, (void *)&pointer->on_device,
                       (void *)&pointer->on_host, &is_managed};
    CUresult status = DRIVER(cuPointerGetAttributes, 7000)(
        sizeof answers / sizeof *answers, attributes, answers, (CUdeviceptr)address);
    if (is_managed)
        pointer->type = MEMORY_TYPE_MANAGED;
    return remembered(status);
}

CUresult cudaIpcGetMemHandle(CUipcMemHandle *handle, void *address) {
    return IN_CONTEXT(DRIVER(cuIpcGetMemHandle, 4010)(handle, (CUdeviceptr)address));
}

CUresult cudaIpcOpenMemHandle(void **address, CUipcMemHandle handle, unsigned flags) {
    return IN_CONTEXT(DRIVER(cuIpcOpenMemHandle, 11000)((CUdeviceptr *)address, handle, flags));
}

CUresult cudaIpcCloseMemHandle(void *address) {
    return IN_CONTEXT(DRIVER(cuIpcCloseMemHandle, 4010)((CUdeviceptr)address));
}

/* Managed memory is never on a card. */
SUCCEEDS(cudaMemAdvise)
SUCCEEDS(cudaMemAdvise_v2)
SUCCEEDS(cudaMemPrefetchAsync)
SUCCEEDS(cudaMemPrefetchAsync_v2)
SUCCEEDS(cudaStreamAttachMemAsync)
