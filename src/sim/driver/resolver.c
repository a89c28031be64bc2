/* The simulated driver's cuGetProcAddress. The library is linked with -Bsymbolic, so the addresses
 * here are its own and never a preload's. */
#include "sim/driver/driver.h"

#include <string.h>

/* For functions that callers insist on finding, but that no test reaches. */
static CUresult not_supported(void) { return CUDA_ERROR_NOT_SUPPORTED; }

/* For those of which only running out of memory is simulated. */
static CUresult refused_or_not_supported(void) {
    LOCKED;
    return own_use_error() ?: not_supported();
}

/* The last entry that fits wins, so a name's variants go from the oldest to the newest, each with
 * its per-thread twin after it. */
#define BARE(name, since)                                                                          \
    { #name, #name, since, false, (void *)(name) }
#define SUFFIXED(name, suffix, since)                                                              \
    { #name, #name #suffix, since, false, (void *)name##suffix }
#define TWIN(name, suffix, since)                                                                  \
    { #name, #name #suffix, since, true, (void *)name##suffix }
#define ABSENT(name, since)                                                                        \
    { #name, #name, since, false, (void *)not_supported }
#define REFUSABLE(name, since)                                                                     \
    { #name, #name, since, false, (void *)refused_or_not_supported }
static const struct {
    const char *name, *symbol;
    int since;
    bool per_thread;
    void *function;
} functions[] = {
    BARE(cuGetProcAddress, 11030),
    SUFFIXED(cuGetProcAddress, _v2, 12000),
    BARE(cuInit, 2000),
    BARE(cuDriverGetVersion, 2020),
    BARE(cuGetErrorString, 6000),
    BARE(cuDeviceGetCount, 2000),
    BARE(cuDeviceGet, 2000),
    BARE(cuDeviceGetName, 2000),
    BARE(cuDeviceGetAttribute, 2000),
    BARE(cuDeviceGetUuid, 9020),
    SUFFIXED(cuDeviceGetUuid, _v2, 11040),
    SUFFIXED(cuDeviceTotalMem, _v2, 3020),

    BARE(cuDevicePrimaryCtxRetain, 7000),
    BARE(cuDevicePrimaryCtxRelease, 7000),
    SUFFIXED(cuDevicePrimaryCtxRelease, _v2, 11000),
    BARE(cuDevicePrimaryCtxReset, 7000),
    SUFFIXED(cuDevicePrimaryCtxReset, _v2, 11000),
    BARE(cuDevicePrimaryCtxGetState, 7000),
    SUFFIXED(cuCtxCreate, _v2, 3020),
    SUFFIXED(cuCtxCreate, _v3, 11040),
#if CUDA_VERSION >= 12050
    SUFFIXED(cuCtxCreate, _v4, 12050),
#endif
    SUFFIXED(cuCtxDestroy, _v2, 4000),
    SUFFIXED(cuCtxPushCurrent, _v2, 4000),
    SUFFIXED(cuCtxPopCurrent, _v2, 4000),
    BARE(cuCtxSetCurrent, 4000),
    BARE(cuCtxGetCurrent, 4000),
    BARE(cuCtxGetDevice, 2000),
    SUFFIXED(cuCtxGetDevice, _v2, 13000),
    BARE(cuCtxSynchronize, 2000),
    SUFFIXED(cuCtxSynchronize, _v2, 13000),

    SUFFIXED(cuMemGetInfo, _v2, 3020),
    SUFFIXED(cuMemAlloc, _v2, 3020),
    SUFFIXED(cuMemAllocPitch, _v2, 3020),
    BARE(cuMemAllocManaged, 6000),
    SUFFIXED(cuMemFree, _v2, 3020),
    SUFFIXED(cuMemAllocHost, _v2, 3020),
    BARE(cuMemHostAlloc, 2020),
    BARE(cuMemFreeHost, 2000),
    BARE(cuMemHostRegister, 4000),
    SUFFIXED(cuMemHostRegister, _v2, 6050),
    BARE(cuMemHostUnregister, 4000),
    BARE(cuPointerGetAttributes, 7000),
    SUFFIXED(cuArrayCreate, _v2, 3020),
    SUFFIXED(cuArray3DCreate, _v2, 3020),
    BARE(cuArrayDestroy, 2000),
    BARE(cuMipmappedArrayCreate, 5000),
    BARE(cuMipmappedArrayDestroy, 5000),
    BARE(cuIpcGetMemHandle, 4010),
    BARE(cuIpcOpenMemHandle, 4010),
    SUFFIXED(cuIpcOpenMemHandle, _v2, 11000),
    BARE(cuIpcCloseMemHandle, 4010),

    BARE(cuMemGetAllocationGranularity, 10020),
    BARE(cuMemAddressReserve, 10020),
    BARE(cuMemAddressFree, 10020),
    BARE(cuMemCreate, 10020),
    BARE(cuMemRelease, 10020),
    BARE(cuMemRetainAllocationHandle, 11000),
    BARE(cuMemMap, 10020),
    BARE(cuMemUnmap, 10020),
    BARE(cuMemSetAccess, 10020),
    BARE(cuMemExportToShareableHandle, 10020),
    BARE(cuMemImportFromShareableHandle, 10020),

    BARE(cuMemAllocAsync, 11020),
    TWIN(cuMemAllocAsync, _ptsz, 11020),
    BARE(cuMemAllocFromPoolAsync, 11020),
    TWIN(cuMemAllocFromPoolAsync, _ptsz, 11020),
    BARE(cuMemFreeAsync, 11020),
    TWIN(cuMemFreeAsync, _ptsz, 11020),
    BARE(cuMemPoolCreate, 11020),
    BARE(cuMemPoolDestroy, 11020),
    BARE(cuMemPoolTrimTo, 11020),
    BARE(cuMemPoolGetAttribute, 11020),
    BARE(cuMemPoolSetAttribute, 11020),
    BARE(cuDeviceGetDefaultMemPool, 11020),
    BARE(cuDeviceGetMemPool, 11020),
    BARE(cuDeviceSetMemPool, 11020),

    BARE(cuStreamCreate, 2000),
    SUFFIXED(cuStreamDestroy, _v2, 4000),
    BARE(cuStreamGetDevice, 12080),
    TWIN(cuStreamGetDevice, _ptsz, 12080),
    BARE(cuStreamQuery, 2000),
    TWIN(cuStreamQuery, _ptsz, 7000),
    BARE(cuStreamSynchronize, 2000),
    TWIN(cuStreamSynchronize, _ptsz, 7000),
    BARE(cuEventCreate, 2000),
    SUFFIXED(cuEventDestroy, _v2, 4000),
    BARE(cuEventRecord, 2000),
    TWIN(cuEventRecord, _ptsz, 7000),
    BARE(cuEventQuery, 2000),
    BARE(cuEventSynchronize, 2000),
    BARE(cuLaunchKernel, 4000),
    TWIN(cuLaunchKernel, _ptsz, 7000),
    BARE(cuMemcpyAsync, 4000),
    TWIN(cuMemcpyAsync, _ptsz, 7000),
    SUFFIXED(cuMemcpyDtoH, _v2, 3020),
    TWIN(cuMemcpyDtoH, _v2_ptds, 7000),

    BARE(cuThreadExchangeStreamCaptureMode, 10010),
    SUFFIXED(cuStreamBeginCapture, _v2, 10010),
    TWIN(cuStreamBeginCapture, _v2_ptsz, 10010),
    BARE(cuStreamEndCapture, 10000),
    TWIN(cuStreamEndCapture, _ptsz, 10000),
    BARE(cuStreamIsCapturing, 10000),
    TWIN(cuStreamIsCapturing, _ptsz, 10000),
    SUFFIXED(cuStreamGetCaptureInfo, _v2, 11030),
    TWIN(cuStreamGetCaptureInfo, _v2_ptsz, 11030),
    ABSENT(cuStreamGetCaptureInfo, 12030),
    BARE(cuGraphInstantiateWithFlags, 11040),
    BARE(cuGraphUpload, 11010),
    TWIN(cuGraphUpload, _ptsz, 11010),
    BARE(cuGraphLaunch, 10000),
    TWIN(cuGraphLaunch, _ptsz, 10000),
    BARE(cuGraphDestroy, 10000),
    BARE(cuGraphExecDestroy, 10000),
    BARE(cuDeviceGetGraphMemAttribute, 11040),
    BARE(cuDeviceGraphMemTrim, 11040),

    REFUSABLE(cuLibraryLoadData, 12000),
    REFUSABLE(cuLibraryGetModule, 12000),
    REFUSABLE(cuLibraryGetKernel, 12000),
    REFUSABLE(cuKernelGetFunction, 12000),
    REFUSABLE(cuModuleLoad, 2000),
    REFUSABLE(cuModuleLoadFatBinary, 2000),
    REFUSABLE(cuModuleGetFunction, 2000),
    REFUSABLE(cuFuncSetAttribute, 9000),
    REFUSABLE(cuCtxSetLimit, 3010),
    REFUSABLE(cuCtxEnablePeerAccess, 4000),
    REFUSABLE(cuMemsetD8, 3020),
    REFUSABLE(cuMemsetD8Async, 3020),
    REFUSABLE(cuLaunchCooperativeKernel, 9000),
    REFUSABLE(cuGraphInstantiate, 10000),
    REFUSABLE(cuGraphInstantiateWithParams, 12000),
    REFUSABLE(cuMulticastBindMem, 12010),

    ABSENT(cuGetExportTable, 0),
    ABSENT(cuMemGetAddressRange, 0),
    ABSENT(cuMemGetAllocationPropertiesFromHandle, 0),
    ABSENT(cuMemsetD32Async, 0),
    ABSENT(cuStreamWriteValue32, 0),
    ABSENT(cuMulticastAddDevice, 0),
    ABSENT(cuMulticastCreate, 0),
    ABSENT(cuMulticastUnbind, 0),
};
enum { FUNCTION_COUNT = sizeof functions / sizeof *functions };

CUresult cuGetProcAddress_v2(const char *name, void **function, int version, cuuint64_t flags,
                             CUdriverProcAddressQueryResult *found) {
    *function = NULL;
    if (version > driver_version())
        return CUDA_ERROR_INVALID_VALUE;
    bool per_thread = flags == CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM;
    CUdriverProcAddressQueryResult otherwise = CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
    for (int i = 0; i < FUNCTION_COUNT; i++) {
        if (strcmp(functions[i].name, name) != 0 || functions[i].since > driver_version())
            continue;
        otherwise = CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT;
        if (functions[i].since <= version && (per_thread || !functions[i].per_thread))
            *function = functions[i].function;
    }
    if (found)
        *found = *function ? CU_GET_PROC_ADDRESS_SUCCESS : otherwise;
    return CUDA_SUCCESS;
}

CUresult cuGetProcAddress(const char *name, void **function, int version, cuuint64_t flags) {
    return cuGetProcAddress_v2(name, function, version, flags, NULL);
}

void *simgpu_function(const char *symbol) {
    for (int i = 0; i < FUNCTION_COUNT; i++)
        if (strcmp(functions[i].symbol, symbol) == 0)
            return functions[i].function;
    return NULL;
}
