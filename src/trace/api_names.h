#pragma once

#include "trace/format.h"

static inline const char *trace_api_name(enum trace_api api) {
    static const char *const names[] = {
        [API_MEM_ALLOC] = "cuMemAlloc",
        [API_MEM_FREE] = "cuMemFree",
        [API_MEM_ALLOC_HOST] = "cuMemAllocHost",
        [API_MEM_HOST_ALLOC] = "cuMemHostAlloc",
        [API_MEM_FREE_HOST] = "cuMemFreeHost",
        [API_MEM_CREATE] = "cuMemCreate",
        [API_MEM_RELEASE] = "cuMemRelease",
        [API_MEM_RETAIN] = "cuMemRetainAllocationHandle",
        [API_MEM_MAP] = "cuMemMap",
        [API_MEM_UNMAP] = "cuMemUnmap",
        [API_MEM_SET_ACCESS] = "cuMemSetAccess",
        [API_MEM_ADDRESS_RESERVE] = "cuMemAddressReserve",
        [API_MEM_ADDRESS_FREE] = "cuMemAddressFree",
        [API_MEM_ALLOC_PITCH] = "cuMemAllocPitch",
        [API_MEM_ALLOC_MANAGED] = "cuMemAllocManaged",
        [API_MEM_ALLOC_ASYNC] = "cuMemAllocAsync",
        [API_MEM_FREE_ASYNC] = "cuMemFreeAsync",
        [API_HOST_REGISTER] = "cuMemHostRegister",
        [API_HOST_UNREGISTER] = "cuMemHostUnregister",
        [API_ARRAY_CREATE] = "cuArrayCreate",
        [API_ARRAY_DESTROY] = "cuArrayDestroy",
        [API_MEM_IMPORT] = "cuMemImportFromShareableHandle",
        [API_CONTEXT_CREATE] = "cuCtxCreate",
        [API_CONTEXT_DESTROY] = "cuCtxDestroy",
    };
    return api > 0 && api < sizeof names / sizeof *names ? names[api] : "a driver call";
}
