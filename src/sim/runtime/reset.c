/* The stand-in runtime's cudaDeviceReset. NVIDIA's makes a new context at the next call; this one
 * makes it at once. */
#include "sim/runtime/runtime.h"

cudaError_t cudaDeviceReset(void) {
    int device = 0;
    CUcontext context = NULL;
    cudaGetDevice(&device);
    return remembered(DRIVER(cuDevicePrimaryCtxReset, 11000)(device)
                          ?: DRIVER(cuDevicePrimaryCtxRetain, 7000)(&context, device));
}
