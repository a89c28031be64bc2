/* The simulated driver's cuGetProcAddress. The library is linked with -Bsymbolic, so the addresses
 * here are its own and never a preload's. */
#include "sim/driver/copies.h"
#include "sim/driver/devices.h"
#include "sim/driver/entry.h"
#include "sim/driver/refusals.h"
#include "sim/unmodelled.h"

#include <string.h>

/* For functions of which only running out of memory is simulated. */
#define ONLY_REFUSES(name)                                                                         \
    CUresult refuse_##name(void) __asm__(#name);                                                   \
    CUresult refuse_##name(void) {                                                                 \
        LOCKED;                                                                                    \
        return own_use_error() ?: (CUresult)unmodelled_call(#name);                                \
    }
ONLY_REFUSES(cuCtxEnablePeerAccess)
ONLY_REFUSES(cuGraphInstantiate)
ONLY_REFUSES(cuGraphInstantiate_v2)
ONLY_REFUSES(cuGraphInstantiateWithParams)
ONLY_REFUSES(cuMulticastBindMem)

/* This driver writes no log, so it has nothing to call back with. */
static CUresult ignore_log_callback(void) { return CUDA_SUCCESS; }

/* The last entry that fits wins, so a name's variants go from the oldest to the newest, each with
 * its per-thread twin after it. */
#define BARE(name, since)                                                                          \
    { #name, #name, since, false, (void *)(name) }
#define SUFFIXED(name, suffix, since)                                                              \
    { #name, #name #suffix, since, false, (void *)name##suffix }
#define TWIN(name, suffix, since)                                                                  \
    { #name, #name #suffix, since, true, (void *)name##suffix }
#define SERVED_BY(function, name, suffix, since)                                                   \
    { #name, #name #suffix, since, false, (void *)(function) }
/* The recorder's hooks rely on the right variant for each version, even of what is not modelled. */
#define STUB(name, suffix, since, per_thread)                                                      \
    { #name, #name #suffix, since, per_thread, NULL }
#pragma GCC diagnostic ignored "-Wdeprecated-declarations" /* programs still call those */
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
    BARE(cuGetErrorName, 6000),
    BARE(cuGetExportTable, 0),
    BARE(cuDeviceGetCount, 2000),
    BARE(cuDeviceGet, 2000),
    BARE(cuDeviceGetName, 2000),
    BARE(cuDeviceGetAttribute, 2000),
    BARE(cuDeviceComputeCapability, 2000),
    BARE(cuDeviceGetPCIBusId, 4010),
    BARE(cuDeviceCanAccessPeer, 4000),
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
    STUB(cuCtxDestroy, , 2000, false),
    SUFFIXED(cuCtxDestroy, _v2, 4000),
    SUFFIXED(cuCtxPushCurrent, _v2, 4000),
    SUFFIXED(cuCtxPopCurrent, _v2, 4000),
    BARE(cuCtxSetCurrent, 4000),
    BARE(cuCtxGetCurrent, 4000),
    BARE(cuCtxGetDevice, 2000),
    SUFFIXED(cuCtxGetDevice, _v2, 13000),
    BARE(cuCtxSetLimit, 3010),
    BARE(cuCtxGetLimit, 3010),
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
    SUFFIXED(cuMemHostGetDevicePointer, _v2, 3020),
    SUFFIXED(cuMemGetAddressRange, _v2, 3020),
    BARE(cuPointerGetAttribute, 4000),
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
    BARE(cuStreamCreateWithPriority, 5050),
    BARE(cuCtxGetStreamPriorityRange, 5050),
    BARE(cuStreamGetPriority, 5050),
    TWIN(cuStreamGetPriority, _ptsz, 7000),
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
    BARE(cuEventElapsedTime, 2000),
    SUFFIXED(cuEventElapsedTime, _v2, 12080),
    BARE(cuStreamWaitEvent, 3020),
    TWIN(cuStreamWaitEvent, _ptsz, 7000),

    BARE(cuMemcpy, 4000),
    TWIN(cuMemcpy, _ptds, 7000),
    BARE(cuMemcpyAsync, 4000),
    TWIN(cuMemcpyAsync, _ptsz, 7000),
    SUFFIXED(cuMemcpyHtoD, _v2, 3020),
    TWIN(cuMemcpyHtoD, _v2_ptds, 7000),
    SUFFIXED(cuMemcpyHtoDAsync, _v2, 3020),
    TWIN(cuMemcpyHtoDAsync, _v2_ptsz, 7000),
    SUFFIXED(cuMemcpyDtoH, _v2, 3020),
    TWIN(cuMemcpyDtoH, _v2_ptds, 7000),
    SUFFIXED(cuMemcpyDtoHAsync, _v2, 3020),
    TWIN(cuMemcpyDtoHAsync, _v2_ptsz, 7000),
    SUFFIXED(cuMemcpyDtoD, _v2, 3020),
    TWIN(cuMemcpyDtoD, _v2_ptds, 7000),
    SUFFIXED(cuMemcpyDtoDAsync, _v2, 3020),
    TWIN(cuMemcpyDtoDAsync, _v2_ptsz, 7000),
    BARE(cuMemcpyPeerAsync, 4000),
    TWIN(cuMemcpyPeerAsync, _ptsz, 7000),
    SUFFIXED(cuMemsetD8, _v2, 3020),
    TWIN(cuMemsetD8, _v2_ptds, 7000),
    BARE(cuMemsetD8Async, 3020),
    TWIN(cuMemsetD8Async, _ptsz, 7000),
    SUFFIXED(cuMemsetD16, _v2, 3020),
    TWIN(cuMemsetD16, _v2_ptds, 7000),
    BARE(cuMemsetD16Async, 3020),
    TWIN(cuMemsetD16Async, _ptsz, 7000),
    SUFFIXED(cuMemsetD32, _v2, 3020),
    TWIN(cuMemsetD32, _v2_ptds, 7000),
    BARE(cuMemsetD32Async, 3020),
    TWIN(cuMemsetD32Async, _ptsz, 7000),
    BARE(simgpu_copy_limit, 0),

    BARE(cuThreadExchangeStreamCaptureMode, 10010),
    SUFFIXED(cuStreamBeginCapture, _v2, 10010),
    TWIN(cuStreamBeginCapture, _v2_ptsz, 10010),
    BARE(cuStreamEndCapture, 10000),
    TWIN(cuStreamEndCapture, _ptsz, 10000),
    BARE(cuStreamIsCapturing, 10000),
    TWIN(cuStreamIsCapturing, _ptsz, 10000),
    SUFFIXED(cuStreamGetCaptureInfo, _v2, 11030),
    TWIN(cuStreamGetCaptureInfo, _v2_ptsz, 11030),
    SUFFIXED(cuStreamGetCaptureInfo, _v3, 12030),
    TWIN(cuStreamGetCaptureInfo, _v3_ptsz, 12030),
    BARE(cuGraphInstantiateWithFlags, 11040),
    BARE(cuGraphUpload, 11010),
    TWIN(cuGraphUpload, _ptsz, 11010),
    BARE(cuGraphLaunch, 10000),
    TWIN(cuGraphLaunch, _ptsz, 10000),
    BARE(cuGraphDestroy, 10000),
    BARE(cuGraphExecDestroy, 10000),
    BARE(cuDeviceGetGraphMemAttribute, 11040),
    BARE(cuDeviceGraphMemTrim, 11040),

    BARE(cuModuleLoad, 2000),
    BARE(cuModuleLoadData, 2000),
    BARE(cuModuleLoadDataEx, 2010),
    BARE(cuModuleLoadFatBinary, 2000),
    BARE(cuModuleGetFunction, 2000),
    BARE(cuModuleUnload, 2000),
    BARE(cuLibraryLoadData, 12000),
    BARE(cuLibraryLoadFromFile, 12000),
    BARE(cuLibraryGetModule, 12000),
    BARE(cuLibraryGetKernel, 12000),
    BARE(cuLibraryUnload, 12000),
    BARE(cuKernelGetFunction, 12000),
    BARE(cuKernelGetAttribute, 12000),
    BARE(cuKernelSetAttribute, 12000),
    BARE(cuFuncGetAttribute, 2020),
    BARE(cuFuncSetAttribute, 9000),
    BARE(cuFuncSetCacheConfig, 3000),
    BARE(cuOccupancyMaxActiveBlocksPerMultiprocessor, 6050),
    BARE(cuOccupancyMaxActiveClusters, 11070),
    BARE(cuTensorMapEncodeTiled, 12000),
    BARE(cuTensorMapEncodeIm2col, 12000),
    BARE(cuLaunchKernel, 4000),
    TWIN(cuLaunchKernel, _ptsz, 7000),
    BARE(cuLaunchHostFunc, 10000),
    TWIN(cuLaunchHostFunc, _ptsz, 10000),
    BARE(cuLaunchKernelEx, 11060),
    TWIN(cuLaunchKernelEx, _ptsz, 11060),
    BARE(cuLaunchCooperativeKernel, 9000),
    TWIN(cuLaunchCooperativeKernel, _ptsz, 9000),

    SERVED_BY(ignore_log_callback, cuLogsRegisterCallback, , 12080),
    SERVED_BY(ignore_log_callback, cuLogsUnregisterCallback, , 12080),
    SERVED_BY(refuse_cuCtxEnablePeerAccess, cuCtxEnablePeerAccess, , 4000),
    SERVED_BY(refuse_cuGraphInstantiate, cuGraphInstantiate, , 10000),
    SERVED_BY(refuse_cuGraphInstantiate_v2, cuGraphInstantiate, _v2, 11000),
    SERVED_BY(refuse_cuGraphInstantiateWithParams, cuGraphInstantiateWithParams, , 12000),
    STUB(cuGraphInstantiateWithParams, _ptsz, 12000, true),
    SERVED_BY(refuse_cuMulticastBindMem, cuMulticastBindMem, , 12010),
    STUB(cuMulticastBindMem, _v2, 13010, false),
    STUB(cuMulticastBindAddr, , 12010, false),
    STUB(cuMulticastBindAddr, _v2, 13010, false),
    STUB(cuMulticastCreate, , 12010, false),
    STUB(cuMulticastAddDevice, , 12010, false),
    STUB(cuCtxDetach, , 2000, false),
    SUFFIXED(cuModuleGetGlobal, _v2, 3020),
    STUB(cuLibraryGetGlobal, , 12000, false),
    STUB(cuFuncLoad, , 12040, false),
    STUB(cuGreenCtxCreate, , 12040, false),
    STUB(cuGreenCtxStreamCreate, , 12050, false),
    STUB(cuMemPoolImportPointer, , 11020, false),
    BARE(cuGraphCreate, 10000),
    STUB(cuGraphClone, , 10000, false),
};
enum { FUNCTION_COUNT = sizeof functions / sizeof *functions };

CUresult cuGetProcAddress_v2(const char *name, void **function, int version, cuuint64_t flags,
                             CUdriverProcAddressQueryResult *found) {
    *function = NULL;
    if (version > driver_version())
        return CUDA_ERROR_INVALID_VALUE;
    bool per_thread = flags == CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM;
    CUdriverProcAddressQueryResult otherwise = CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
    bool is_listed = false;
    for (int i = 0; i < FUNCTION_COUNT; i++) {
        if (strcmp(functions[i].name, name) != 0)
            continue;
        is_listed = true;
        if (functions[i].since > driver_version())
            continue;
        otherwise = CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT;
        if (functions[i].since <= version && (per_thread || !functions[i].per_thread))
            *function = functions[i].function ?: unmodelled_function(functions[i].symbol);
    }
    if (!is_listed)
        *function = unmodelled_function(name);
    if (found)
        *found = *function ? CU_GET_PROC_ADDRESS_SUCCESS : otherwise;
    return CUDA_SUCCESS;
}

CUresult cuGetProcAddress(const char *name, void **function, int version, cuuint64_t flags) {
    return cuGetProcAddress_v2(name, function, version, flags, NULL);
}

/* For tests: the driver's own function of this exported name, whatever a preload would hand out. */
void *simgpu_function(const char *symbol) {
    for (int i = 0; i < FUNCTION_COUNT; i++)
        if (strcmp(functions[i].symbol, symbol) == 0)
            return functions[i].function;
    return NULL;
}
