#include "record/driver_calls.h"

#include "record/events.h"

/* An output is read only after success: on failure the pointer to it may be what was wrong. */
#define OUTPUT(status, pointer) ((status) == CUDA_SUCCESS ? (uint64_t)(*(pointer)) : 0)

CUresult on_cuMemAlloc_v2(PFN_cuMemAlloc_v3020 real, CUdeviceptr *address, size_t bytes) {
    struct driver_call call = {.api = API_MEM_ALLOC, .memory = MEMORY_DEVICE, .bytes = bytes};
    record_call(&call);
    CUresult status = real(address, bytes);
    return record_return(&call, status, OUTPUT(status, address));
}

CUresult on_cuMemFree_v2(PFN_cuMemFree_v3020 real, CUdeviceptr address) {
    struct driver_call call = {.api = API_MEM_FREE, .address = address};
    record_call(&call);
    return record_return(&call, real(address), 0);
}

CUresult on_cuMemAllocHost_v2(PFN_cuMemAllocHost_v3020 real, void **address, size_t bytes) {
    struct driver_call call = {.api = API_MEM_ALLOC_HOST, .memory = MEMORY_PINNED, .bytes = bytes};
    record_call(&call);
    CUresult status = real(address, bytes);
    return record_return(&call, status, OUTPUT(status, address));
}

CUresult on_cuMemHostAlloc(PFN_cuMemHostAlloc_v2020 real, void **address, size_t bytes,
                           unsigned flags) {
    struct driver_call call = {.api = API_MEM_HOST_ALLOC, .memory = MEMORY_PINNED, .bytes = bytes};
    record_call(&call);
    CUresult status = real(address, bytes, flags);
    return record_return(&call, status, OUTPUT(status, address));
}

CUresult on_cuMemFreeHost(PFN_cuMemFreeHost_v2000 real, void *address) {
    struct driver_call call = {.api = API_MEM_FREE_HOST, .address = (uintptr_t)address};
    record_call(&call);
    return record_return(&call, real(address), 0);
}

CUresult on_cuMemCreate(PFN_cuMemCreate_v10020 real, CUmemGenericAllocationHandle *handle,
                        size_t bytes, const CUmemAllocationProp *properties,
                        unsigned long long flags) {
    struct driver_call call = {.api = API_MEM_CREATE, .memory = MEMORY_PINNED, .bytes = bytes};
    if (properties && properties->location.type == CU_MEM_LOCATION_TYPE_DEVICE) {
        call.memory = MEMORY_DEVICE;
        call.named_device = &properties->location.id;
    }
    record_call(&call);
    CUresult status = real(handle, bytes, properties, flags);
    return record_return(&call, status, OUTPUT(status, handle));
}

CUresult on_cuMemRelease(PFN_cuMemRelease_v10020 real, CUmemGenericAllocationHandle handle) {
    struct driver_call call = {.api = API_MEM_RELEASE, .handle = handle};
    record_call(&call);
    return record_return(&call, real(handle), 0);
}

CUresult on_cuMemRetainAllocationHandle(PFN_cuMemRetainAllocationHandle_v11000 real,
                                        CUmemGenericAllocationHandle *handle, void *address) {
    struct driver_call call = {.api = API_MEM_RETAIN, .address = (uintptr_t)address};
    record_call(&call);
    CUresult status = real(handle, address);
    return record_return(&call, status, OUTPUT(status, handle));
}

CUresult on_cuMemMap(PFN_cuMemMap_v10020 real, CUdeviceptr address, size_t bytes, size_t offset,
                     CUmemGenericAllocationHandle handle, unsigned long long flags) {
    struct driver_call call = {.api = API_MEM_MAP,
                               .memory = MEMORY_ADDRESSES,
                               .address = address,
                               .bytes = bytes,
                               .handle = handle};
    record_call(&call);
    return record_return(&call, real(address, bytes, offset, handle, flags), 0);
}

CUresult on_cuMemUnmap(PFN_cuMemUnmap_v10020 real, CUdeviceptr address, size_t bytes) {
    struct driver_call call = {.api = API_MEM_UNMAP, .address = address, .bytes = bytes};
    record_call(&call);
    return record_return(&call, real(address, bytes), 0);
}

CUresult on_cuMemSetAccess(PFN_cuMemSetAccess_v10020 real, CUdeviceptr address, size_t bytes,
                           const CUmemAccessDesc *access, size_t count) {
    struct driver_call call = {
        .api = API_MEM_SET_ACCESS, .memory = MEMORY_ADDRESSES, .address = address, .bytes = bytes};
    record_call(&call);
    return record_return(&call, real(address, bytes, access, count), 0);
}

CUresult on_cuMemAddressReserve(PFN_cuMemAddressReserve_v10020 real, CUdeviceptr *address,
                                size_t bytes, size_t alignment, CUdeviceptr wanted,
                                unsigned long long flags) {
    struct driver_call call = {
        .api = API_MEM_ADDRESS_RESERVE, .memory = MEMORY_ADDRESSES, .bytes = bytes};
    record_call(&call);
    CUresult status = real(address, bytes, alignment, wanted, flags);
    return record_return(&call, status, OUTPUT(status, address));
}

CUresult on_cuMemAddressFree(PFN_cuMemAddressFree_v10020 real, CUdeviceptr address, size_t bytes) {
    struct driver_call call = {.api = API_MEM_ADDRESS_FREE, .address = address, .bytes = bytes};
    record_call(&call);
    return record_return(&call, real(address, bytes), 0);
}
