/* The driver's functions, as the stand-in runtime hands them out. */
#include "sim/runtime/runtime.h"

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
    return cudaGetDriverEntryPointByVersion(name, function, 11080, flags, NULL);
}
VERSIONED(versioned_entry_point_11, "cudaGetDriverEntryPoint@libcudart.so.11.0");

CUresult versioned_entry_point_12(const char *name, void **function, unsigned long long flags,
                                  CUdriverProcAddressQueryResult *found) {
    return cudaGetDriverEntryPointByVersion(name, function, 12090, flags, found);
}
VERSIONED(versioned_entry_point_12, "cudaGetDriverEntryPoint@libcudart.so.12");

CUresult versioned_entry_point_13(const char *name, void **function, unsigned long long flags,
                                  CUdriverProcAddressQueryResult *found) {
    return cudaGetDriverEntryPointByVersion(name, function, 13000, flags, found);
}
VERSIONED(versioned_entry_point_13, "cudaGetDriverEntryPoint@@libcudart.so.13");
