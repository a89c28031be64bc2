/* The runtime's version, and the driver's functions for it. A caller's major version of CUDA is
 * known by the symbol that it asks for, and it is given a late release of that. */
#include "sim/runtime/runtime.h"

enum { CUDA_11 = 11080, CUDA_12 = 12090, CUDA_13 = 13020 };

#define GIVES_VERSION(major, symbol)                                                               \
    CUresult versioned_version_##major(int *version) {                                             \
        *version = CUDA_##major;                                                                   \
        return CUDA_SUCCESS;                                                                       \
    }                                                                                              \
    VERSIONED(versioned_version_##major, symbol)
GIVES_VERSION(11, "cudaRuntimeGetVersion@libcudart.so.11.0");
GIVES_VERSION(12, "cudaRuntimeGetVersion@libcudart.so.12");
GIVES_VERSION(13, "cudaRuntimeGetVersion@@libcudart.so.13");

CUresult cudaGetDriverEntryPointByVersion(const char *name, void **function, unsigned version,
                                          unsigned long long flags,
                                          CUdriverProcAddressQueryResult *found) {
    *function = resolve(name, (int)version);
    if (found)
        *found = *function ? CU_GET_PROC_ADDRESS_SUCCESS : CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
    return CUDA_SUCCESS;
}
PTSZ(cudaGetDriverEntryPointByVersion);

CUresult versioned_entry_point_11(const char *name, void **function, unsigned long long flags) {
    return cudaGetDriverEntryPointByVersion(name, function, CUDA_11, flags, NULL);
}
VERSIONED(versioned_entry_point_11, "cudaGetDriverEntryPoint@libcudart.so.11.0");

CUresult versioned_entry_point_12(const char *name, void **function, unsigned long long flags,
                                  CUdriverProcAddressQueryResult *found) {
    return cudaGetDriverEntryPointByVersion(name, function, CUDA_12, flags, found);
}
VERSIONED(versioned_entry_point_12, "cudaGetDriverEntryPoint@libcudart.so.12");

CUresult versioned_entry_point_13(const char *name, void **function, unsigned long long flags,
                                  CUdriverProcAddressQueryResult *found) {
    return cudaGetDriverEntryPointByVersion(name, function, CUDA_13, flags, found);
}
VERSIONED(versioned_entry_point_13, "cudaGetDriverEntryPoint@@libcudart.so.13");
