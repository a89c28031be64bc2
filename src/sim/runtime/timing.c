/* Kernels take no time. DistributedDataParallel asks how much. */
#include "sim/runtime/runtime.h"

cudaError_t cudaEventElapsedTime(float *milliseconds, cudaEvent_t start, cudaEvent_t end) {
    *milliseconds = 0;
    return cudaSuccess;
}
