/* The simulated driver's cuGetProcAddress. The library is linked with -Bsymbolic, so the addresses
 * here are its own and never a preload's. */
#include "cards.h"

#include <string.h>

#undef cuGetProcAddress
CUresult cuGetProcAddress(const char *name, void **function, int version, cuuint64_t flags);

/* For functions that callers insist on finding, but that no test reaches. */
static CUresult not_supported(void) { return CUDA_ERROR_NOT_SUPPORTED; }

/* Variants of a name go from the oldest to the newest. */
#define PLAIN(name)                                                                                \
    { #name, #name, 0, (void *)(name) }
#define V2(name, since)                                                                            \
    { #name, #name "_v2", since, (void *)name##_v2 }
#define ABSENT(name)                                                                               \
    { #name, #name, 0, (void *)not_supported }
static const struct {
    const char *name, *symbol;
    int since;
    void *function;
} functions[] = {
    PLAIN(cuGetProcAddress),
    V2(cuGetProcAddress, 12000),
    PLAIN(cuInit),
    PLAIN(cuDriverGetVersion),
    PLAIN(cuGetErrorString),
    PLAIN(cuDeviceGetCount),
    PLAIN(cuDeviceGet),
    PLAIN(cuDeviceGetName),
    PLAIN(cuDeviceGetAttribute),
    V2(cuDeviceGetUuid, 11040),
    V2(cuDeviceTotalMem, 3020),
    PLAIN(cuDevicePrimaryCtxRetain),
    PLAIN(cuDevicePrimaryCtxGetState),
    PLAIN(cuCtxSetCurrent),
    PLAIN(cuCtxGetCurrent),
    PLAIN(cuCtxGetDevice),
    PLAIN(cuThreadExchangeStreamCaptureMode),
    V2(cuMemGetInfo, 3020),
    V2(cuMemAlloc, 3020),
    V2(cuMemFree, 3020),
    V2(cuMemAllocHost, 3020),
    PLAIN(cuMemHostAlloc),
    PLAIN(cuMemFreeHost),
    PLAIN(cuMemGetAllocationGranularity),
    PLAIN(cuMemAddressReserve),
    PLAIN(cuMemAddressFree),
    PLAIN(cuMemCreate),
    PLAIN(cuMemRelease),
    PLAIN(cuMemRetainAllocationHandle),
    PLAIN(cuMemMap),
    PLAIN(cuMemUnmap),
    PLAIN(cuMemSetAccess),
    ABSENT(cuGetExportTable),
    ABSENT(cuMemGetAddressRange),
    ABSENT(cuMemExportToShareableHandle),
    ABSENT(cuMemImportFromShareableHandle),
    ABSENT(cuMemGetAllocationPropertiesFromHandle),
    ABSENT(cuMemsetD32Async),
    ABSENT(cuStreamWriteValue32),
    ABSENT(cuMulticastAddDevice),
    ABSENT(cuMulticastBindMem),
    ABSENT(cuMulticastCreate),
    ABSENT(cuMulticastUnbind),
};
enum { FUNCTION_COUNT = sizeof functions / sizeof *functions };

CUresult cuGetProcAddress_v2(const char *name, void **function, int version, cuuint64_t flags,
                             CUdriverProcAddressQueryResult *found) {
    *function = NULL;
    for (int i = 0; i < FUNCTION_COUNT; i++)
        if (functions[i].since <= version && strcmp(functions[i].name, name) == 0)
            *function = functions[i].function;
    if (found)
        *found = *function ? CU_GET_PROC_ADDRESS_SUCCESS : CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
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
