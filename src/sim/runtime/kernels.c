/* The stand-in runtime's kernels, which compute nothing. */
#include "sim/runtime/runtime.h"

struct dim3 {
    unsigned x, y, z;
};

/* The start of cudaLaunchConfig_t. */
struct launch {
    struct dim3 grid, block;
    size_t shared_bytes;
    CUstream stream;
};

CUresult cudaLaunchKernel(const void *kernel, struct dim3 grid, struct dim3 block, void **arguments,
                          size_t shared_bytes, CUstream stream) {
    return IN_CONTEXT(
        DRIVER(cuLaunchKernel, 4000)((CUfunction)kernel, grid.x, grid.y, grid.z, block.x, block.y,
                                     block.z, (unsigned)shared_bytes, stream, arguments, NULL));
}

CUresult cudaLaunchKernelExC(const struct launch *launch, const void *kernel, void **arguments) {
    return cudaLaunchKernel(kernel, launch->grid, launch->block, arguments, launch->shared_bytes,
                            launch->stream);
}

/* nvcc turns <<<...>>> into a push, and the kernel's stub into a pop and a launch. */
static __thread struct launch pushed;

unsigned __cudaPushCallConfiguration(struct dim3 grid, struct dim3 block, size_t shared_bytes,
                                     CUstream stream) {
    pushed = (struct launch){grid, block, shared_bytes, stream};
    return 0;
}

CUresult __cudaPopCallConfiguration(struct dim3 *grid, struct dim3 *block, size_t *shared_bytes,
                                    CUstream *stream) {
    *grid = pushed.grid;
    *block = pushed.block;
    *shared_bytes = pushed.shared_bytes;
    *stream = pushed.stream;
    return CUDA_SUCCESS;
}

CUresult __cudaLaunchKernel(const void *kernel, struct dim3 grid, struct dim3 block,
                            void **arguments, size_t shared_bytes, CUstream stream) {
    return cudaLaunchKernel(kernel, grid, block, arguments, shared_bytes, stream);
}

ALIAS(cudaLaunchKernel, cudaLaunchCooperativeKernel);
PTSZ(cudaLaunchKernel);
PTSZ(cudaLaunchKernelExC);
PTSZ(__cudaLaunchKernel);

/* A kernel's handle is the address of its stub. */
CUresult cudaGetKernel(const void **kernel, const void *stub) {
    *kernel = stub;
    return CUDA_SUCCESS;
}
ALIAS(cudaGetKernel, __cudaGetKernel);
ALIAS(cudaGetKernel, cudaGetFuncBySymbol);

/* The start of cudaFuncAttributes, which is the same in each CUDA. */
struct kernel_attributes {
    size_t shared_bytes, constant_bytes, local_bytes;
    int most_threads, registers, ptx_version, binary_version, caches_in_l1, most_dynamic_bytes,
        carveout;
};

static int attribute_of(const void *kernel, CUfunction_attribute attribute) {
    int value = 0;
    DRIVER(cuFuncGetAttribute, 2020)(&value, attribute, (CUfunction)kernel);
    return value;
}

CUresult cudaFuncGetAttributes(struct kernel_attributes *attributes, const void *kernel) {
    *attributes = (struct kernel_attributes){
        .most_threads = attribute_of(kernel, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK),
        .registers = attribute_of(kernel, CU_FUNC_ATTRIBUTE_NUM_REGS),
        .ptx_version = attribute_of(kernel, CU_FUNC_ATTRIBUTE_PTX_VERSION),
        .binary_version = attribute_of(kernel, CU_FUNC_ATTRIBUTE_BINARY_VERSION),
        .most_dynamic_bytes = attribute_of(kernel, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES),
    };
    return CUDA_SUCCESS;
}

CUresult cudaOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, const void *kernel, int threads,
                                                       size_t shared_bytes) {
    return remembered(DRIVER(cuOccupancyMaxActiveBlocksPerMultiprocessor,
                             6050)(blocks, (CUfunction)kernel, threads, shared_bytes));
}
ALIAS(cudaOccupancyMaxActiveBlocksPerMultiprocessor,
      cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags);

CUresult cudaLibraryLoadData(CUlibrary *library, const void *image) {
    return IN_CONTEXT(
        DRIVER(cuLibraryLoadData, 12000)(library, image, NULL, NULL, 0, NULL, NULL, 0));
}

CUresult cudaLibraryLoadFromFile(CUlibrary *library, const char *path) {
    return IN_CONTEXT(
        DRIVER(cuLibraryLoadFromFile, 12000)(library, path, NULL, NULL, 0, NULL, NULL, 0));
}

CUresult cudaLibraryGetKernel(CUkernel *kernel, CUlibrary library, const char *name) {
    return IN_CONTEXT(DRIVER(cuLibraryGetKernel, 12000)(kernel, library, name));
}

SUCCEEDS(cudaLibraryUnload)
SUCCEEDS(cudaFuncSetAttribute)
SUCCEEDS(cudaFuncSetCacheConfig)
SUCCEEDS(cudaFuncSetSharedMemConfig)
SUCCEEDS(cudaKernelSetAttributeForDevice)

/* What nvcc's code calls as a binary is loaded and unloaded. */
SUCCEEDS(__cudaRegisterFatBinary)
SUCCEEDS(__cudaRegisterFatBinaryEnd)
SUCCEEDS(__cudaUnregisterFatBinary)
SUCCEEDS(__cudaRegisterFunction)
SUCCEEDS(__cudaRegisterVar)
SUCCEEDS(__cudaRegisterHostVar)
SUCCEEDS(__cudaInitModule)
