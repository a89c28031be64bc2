/* The simulated driver's modules and kernels. Code is never read, and kernels compute nothing. */
#include "sim/driver/entry.h"
#include "sim/driver/model.h"
#include "sim/driver/queue.h"
#include "sim/driver/refusals.h"
#include "sim/driver/streams.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum { REGISTERS = 32 };

/* Nothing is kept for a handle, so it is only a number. */
static CUresult make_handle(void *handle) {
    static uintptr_t count;
    TRY(own_use_error());
    *(uintptr_t *)handle = ++count * 16;
    return CUDA_SUCCESS;
}

#define GIVES_HANDLE(name, ...)                                                                    \
    CUresult name(__VA_ARGS__) {                                                                   \
        ENTER;                                                                                     \
        return make_handle(handle);                                                                \
    }

/* clang-format off */
GIVES_HANDLE(cuModuleLoad, CUmodule *handle, const char *path)
GIVES_HANDLE(cuModuleLoadData, CUmodule *handle, const void *image)
GIVES_HANDLE(cuModuleLoadFatBinary, CUmodule *handle, const void *image)
GIVES_HANDLE(cuModuleLoadDataEx, CUmodule *handle, const void *image, unsigned count,
             CUjit_option *options, void **values)
GIVES_HANDLE(cuModuleGetFunction, CUfunction *handle, CUmodule module, const char *name)
GIVES_HANDLE(cuLibraryLoadData, CUlibrary *handle, const void *image, CUjit_option *jit_options,
             void **jit_values, unsigned jit_count, CUlibraryOption *options, void **values,
             unsigned count)
GIVES_HANDLE(cuLibraryLoadFromFile, CUlibrary *handle, const char *path, CUjit_option *jit_options,
             void **jit_values, unsigned jit_count, CUlibraryOption *options, void **values,
             unsigned count)
GIVES_HANDLE(cuLibraryGetModule, CUmodule *handle, CUlibrary library)
GIVES_HANDLE(cuLibraryGetKernel, CUkernel *handle, CUlibrary library, const char *name)
GIVES_HANDLE(cuKernelGetFunction, CUfunction *handle, CUkernel kernel)
/* clang-format on */

CUresult cuModuleUnload(CUmodule module) { return CUDA_SUCCESS; }

CUresult cuLibraryUnload(CUlibrary library) { return CUDA_SUCCESS; }

CUresult cuFuncGetAttribute(int *value, CUfunction_attribute attribute, CUfunction function) {
    switch (attribute) {
    case CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK:
        *value = model_attribute(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
        break;
    case CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES:
        *value = model_attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK);
        break;
    case CU_FUNC_ATTRIBUTE_NUM_REGS:
        *value = REGISTERS;
        break;
    case CU_FUNC_ATTRIBUTE_PTX_VERSION:
    case CU_FUNC_ATTRIBUTE_BINARY_VERSION:
        /* CUB refuses an architecture that its binary was not compiled for. */
        *value = (int)strtol(getenv("SIMGPU_KERNEL_ARCHITECTURE") ?: "86", NULL, 10);
        break;
    default:
        *value = 0;
    }
    return CUDA_SUCCESS;
}

CUresult cuKernelGetAttribute(int *value, CUfunction_attribute attribute, CUkernel kernel,
                              CUdevice device) {
    return cuFuncGetAttribute(value, attribute, NULL);
}

CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value) {
    ENTER;
    return own_use_error();
}

CUresult cuKernelSetAttribute(CUfunction_attribute attribute, int value, CUkernel kernel,
                              CUdevice device) {
    ENTER;
    return own_use_error();
}

CUresult cuFuncSetCacheConfig(CUfunction function, CUfunc_cache preference) { return CUDA_SUCCESS; }

/* The kernel's registers are unknown, so only its threads and shared memory count. */
CUresult cuOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, CUfunction function, int threads,
                                                     size_t shared_bytes) {
    int by_threads =
        model_attribute(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR) / MAX(threads, 1);
    int by_memory =
        (int)((size_t)model_attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR) /
              MAX(shared_bytes, 1));
    *blocks = MIN(MIN(by_threads, by_memory),
                  model_attribute(CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR));
    return CUDA_SUCCESS;
}

CUresult cuOccupancyMaxActiveClusters(int *clusters, CUfunction function,
                                      const CUlaunchConfig *launch) {
    unsigned blocks = 1;
    for (unsigned i = 0; i < launch->numAttrs; i++) {
        const CUlaunchAttributeValue *value = &launch->attrs[i].value;
        if (launch->attrs[i].id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION)
            blocks = value->clusterDim.x * value->clusterDim.y * value->clusterDim.z;
    }
    *clusters = model_attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT) / (int)MAX(blocks, 1);
    return CUDA_SUCCESS;
}

/* Only kernels read a tensor map. */
CUresult cuTensorMapEncodeTiled(CUtensorMap *map, CUtensorMapDataType type, cuuint32_t rank,
                                void *address, const cuuint64_t *sizes, const cuuint64_t *strides,
                                const cuuint32_t *box, const cuuint32_t *element_strides,
                                CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle,
                                CUtensorMapL2promotion promotion, CUtensorMapFloatOOBfill fill) {
    memset(map, 0, sizeof *map);
    return CUDA_SUCCESS;
}

CUresult cuTensorMapEncodeIm2col(CUtensorMap *map, CUtensorMapDataType type, cuuint32_t rank,
                                 void *address, const cuuint64_t *sizes, const cuuint64_t *strides,
                                 const int *lower_corner, const int *upper_corner,
                                 cuuint32_t channels, cuuint32_t pixels,
                                 const cuuint32_t *element_strides,
                                 CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle,
                                 CUtensorMapL2promotion promotion, CUtensorMapFloatOOBfill fill) {
    memset(map, 0, sizeof *map);
    return CUDA_SUCCESS;
}

static CUresult launch_kernel(CUstream stream) {
    TRY(work_error(stream));
    queue_add_kernel();
    return CUDA_SUCCESS;
}

WITH_TWIN(cuLaunchKernel,
          (CUfunction kernel, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
           unsigned block_y, unsigned block_z, unsigned shared_bytes, CUstream stream,
           void **arguments, void **extra),
          launch_kernel(stream))

WITH_TWIN(cuLaunchCooperativeKernel,
          (CUfunction kernel, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
           unsigned block_y, unsigned block_z, unsigned shared_bytes, CUstream stream,
           void **arguments),
          own_use_error() ?: launch_kernel(stream))

CUresult cuLaunchKernelEx(const CUlaunchConfig *launch, CUfunction kernel, void **arguments,
                          void **extra) {
    ENTER;
    return launch_kernel(launch->hStream);
}

CUresult cuLaunchKernelEx_ptsz(const CUlaunchConfig *launch, CUfunction kernel, void **arguments,
                               void **extra) {
    ENTER;
    return launch_kernel(launch->hStream ?: CU_STREAM_PER_THREAD);
}
