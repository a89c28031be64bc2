/* Plain, pitched, managed and pinned memory. */
#include "record/driver_calls.h"

#include "record/events.h"

CUresult on_cuMemAlloc_v2(real_cuMemAlloc_v2 real, CUdeviceptr *address, size_t bytes) {
    struct driver_call call = {.api = API_MEM_ALLOC, .memory = MEMORY_DEVICE, .bytes = bytes};
    record_call(&call);
    CUresult status = real(address, bytes);
    return record_return(&call, status, OUTPUT(status, address));
}

CUresult on_cuMemFree_v2(real_cuMemFree_v2 real, CUdeviceptr address) {
    struct driver_call call = {.api = API_MEM_FREE, .address = address};
    record_call(&call);
    return record_return(&call, real(address), 0);
}

CUresult on_cuMemAllocHost_v2(real_cuMemAllocHost_v2 real, void **address, size_t bytes) {
    struct driver_call call = {.api = API_MEM_ALLOC_HOST, .memory = MEMORY_PINNED, .bytes = bytes};
    record_call(&call);
    CUresult status = real(address, bytes);
    return record_return(&call, status, OUTPUT(status, address));
}

CUresult on_cuMemHostAlloc(real_cuMemHostAlloc real, void **address, size_t bytes, unsigned flags) {
    struct driver_call call = {.api = API_MEM_HOST_ALLOC, .memory = MEMORY_PINNED, .bytes = bytes};
    record_call(&call);
    CUresult status = real(address, bytes, flags);
    return record_return(&call, status, OUTPUT(status, address));
}

CUresult on_cuMemFreeHost(real_cuMemFreeHost real, void *address) {
    struct driver_call call = {.api = API_MEM_FREE_HOST, .address = (uintptr_t)address};
    record_call(&call);
    return record_return(&call, real(address), 0);
}

CUresult on_cuMemAllocPitch_v2(real_cuMemAllocPitch_v2 real, CUdeviceptr *address, size_t *pitch,
                               size_t width, size_t height, unsigned item_bytes) {
    struct driver_call call = {
        .api = API_MEM_ALLOC_PITCH, .memory = MEMORY_DEVICE, .bytes = width * height};
    record_call(&call);
    CUresult status = real(address, pitch, width, height, item_bytes);
    call.granted = OUTPUT(status, pitch) * height;
    return record_return(&call, status, OUTPUT(status, address));
}

CUresult on_cuMemAllocManaged(real_cuMemAllocManaged real, CUdeviceptr *address, size_t bytes,
                              unsigned flags) {
    struct driver_call call = {
        .api = API_MEM_ALLOC_MANAGED, .memory = MEMORY_MANAGED, .bytes = bytes};
    record_call(&call);
    CUresult status = real(address, bytes, flags);
    return record_return(&call, status, OUTPUT(status, address));
}

CUresult on_cuMemHostRegister_v2(real_cuMemHostRegister_v2 real, void *address, size_t bytes,
                                 unsigned flags) {
    struct driver_call call = {.api = API_HOST_REGISTER, .memory = MEMORY_PINNED, .bytes = bytes};
    record_call(&call);
    return record_return(&call, real(address, bytes, flags), (uintptr_t)address);
}
SAME_HANDLER(on_cuMemHostRegister, on_cuMemHostRegister_v2);

CUresult on_cuMemHostUnregister(real_cuMemHostUnregister real, void *address) {
    struct driver_call call = {.api = API_HOST_UNREGISTER, .address = (uintptr_t)address};
    record_call(&call);
    return record_return(&call, real(address), 0);
}
