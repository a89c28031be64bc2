/* The simulated driver's kernels, which compute nothing, and its copies. */
#include "sim/driver/driver.h"

#include <string.h>

/* Enough for indices and scalars; more would touch memory that the machine does not have. */
enum { MAX_COPY = 1 << 20 };

static CUresult copy(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
    TRY(find_stream(&stream) ?: spoiled_error(stream));
    if (bytes <= MAX_COPY && !stream->capture)
        memmove((void *)to, (void *)from, bytes);
    return CUDA_SUCCESS;
}

WITH_TWIN(cuMemcpyAsync, (CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream),
          copy(to, from, bytes, stream))

CUresult cuMemcpyDtoH_v2(void *to, CUdeviceptr from, size_t bytes) {
    ENTER;
    return copy((CUdeviceptr)to, from, bytes, CU_STREAM_LEGACY);
}

CUresult cuMemcpyDtoH_v2_ptds(void *to, CUdeviceptr from, size_t bytes) {
    ENTER;
    return copy((CUdeviceptr)to, from, bytes, CU_STREAM_PER_THREAD);
}

WITH_TWIN(cuLaunchKernel,
          (CUfunction kernel, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
           unsigned block_y, unsigned block_z, unsigned shared_bytes, CUstream stream,
           void **arguments, void **extra),
          find_stream(&stream) ?: spoiled_error(stream))
