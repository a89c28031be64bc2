/* The simulated driver's copies and fills. Small ones are real. A large one leaves zeros, which
 * cost no RAM. */
#include "sim/driver/copies.h"

#include "sim/driver/entry.h"
#include "sim/driver/refusals.h"
#include "sim/driver/streams.h"
#include "sim/pages.h"

#include <stdlib.h>
#include <string.h>

size_t *simgpu_copy_limit(void) {
    static __thread size_t limit;
    if (!limit)
        limit = strtoull(getenv("SIMGPU_COPY_LIMIT_KIB") ?: "1024", NULL, 10) << 10;
    return &limit;
}

static CUresult copy(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
    TRY(find_stream(&stream) ?: spoiled_error(stream));
    if (stream->capture || to == from)
        return CUDA_SUCCESS;
    if (bytes <= *simgpu_copy_limit())
        pages_copy((void *)to, (void *)from, bytes);
    else
        pages_clear((void *)to, bytes);
    return CUDA_SUCCESS;
}

#define COPIES(name, async_name, to_type, from_type)                                               \
    WITH_STREAMLESS_TWIN(name, (to_type to, from_type from, size_t bytes),                         \
                         copy((CUdeviceptr)to, (CUdeviceptr)from, bytes, stream))                  \
    WITH_TWIN(async_name, (to_type to, from_type from, size_t bytes, CUstream stream),             \
              copy((CUdeviceptr)to, (CUdeviceptr)from, bytes, stream))

COPIES(cuMemcpy, cuMemcpyAsync, CUdeviceptr, CUdeviceptr)
COPIES(cuMemcpyHtoD_v2, cuMemcpyHtoDAsync_v2, CUdeviceptr, const void *)
COPIES(cuMemcpyDtoH_v2, cuMemcpyDtoHAsync_v2, void *, CUdeviceptr)
COPIES(cuMemcpyDtoD_v2, cuMemcpyDtoDAsync_v2, CUdeviceptr, CUdeviceptr)

WITH_TWIN(cuMemcpyPeerAsync,
          (CUdeviceptr to, CUcontext to_context, CUdeviceptr from, CUcontext from_context,
           size_t bytes, CUstream stream),
          copy(to, from, bytes, stream))

static CUresult fill(CUdeviceptr to, unsigned value, size_t width, size_t count, CUstream stream) {
    TRY(own_use_error() ?: find_stream(&stream) ?: spoiled_error(stream));
    if (stream->capture)
        return CUDA_SUCCESS;
    if (!value || width * count > *simgpu_copy_limit()) {
        pages_clear((void *)to, width * count);
        return CUDA_SUCCESS;
    }
    for (size_t i = 0; i < count; i++)
        memcpy((char *)to + i * width, &value, width);
    return CUDA_SUCCESS;
}

#define FILLS(name, async_name, type)                                                              \
    WITH_STREAMLESS_TWIN(name, (CUdeviceptr to, type value, size_t count),                         \
                         fill(to, value, sizeof value, count, stream))                             \
    WITH_TWIN(async_name, (CUdeviceptr to, type value, size_t count, CUstream stream),             \
              fill(to, value, sizeof value, count, stream))

FILLS(cuMemsetD8_v2, cuMemsetD8Async, unsigned char)
FILLS(cuMemsetD16_v2, cuMemsetD16Async, unsigned short)
FILLS(cuMemsetD32_v2, cuMemsetD32Async, unsigned)
