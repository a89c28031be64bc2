/* What the stand-in only pretends to do, such as matrix products, so values on the simulated GPU
 * are meaningless. NVIDIA's headers are left out: arguments that are ignored need no types. */
#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>

#define SUCCEEDS(name)                                                                             \
    int name(void) { return 0; }

#define MAKES_HANDLE(name)                                                                         \
    int name(uintptr_t *handle) {                                                                  \
        *handle = atomic_fetch_add(&next_handle, 16);                                              \
        return 0;                                                                                  \
    }

/* These put their answer in the first or the second argument. */
#define ANSWERS(name, value)                                                                       \
    int name(int *answer) {                                                                        \
        *answer = value;                                                                           \
        return 0;                                                                                  \
    }
#define ANSWERS_SECOND(name, value)                                                                \
    int name(void *subject, int *answer) {                                                         \
        *answer = value;                                                                           \
        return 0;                                                                                  \
    }

static _Atomic uintptr_t next_handle = 0x1000;

/* clang-format off */
SUCCEEDS(__cudaRegisterFatBinary) SUCCEEDS(__cudaRegisterFatBinaryEnd)
SUCCEEDS(__cudaUnregisterFatBinary) SUCCEEDS(__cudaRegisterFunction) SUCCEEDS(__cudaRegisterVar)
MAKES_HANDLE(__cudaGetKernel) SUCCEEDS(cudaFuncSetAttribute)
ANSWERS(cudaOccupancyMaxActiveBlocksPerMultiprocessor, 2)
ANSWERS(cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags, 2)

ANSWERS(cudaDeviceCanAccessPeer, 0) ANSWERS(cudaPointerGetAttributes, 0)
SUCCEEDS(cudaStreamWaitEvent) SUCCEEDS(cudaMemset) SUCCEEDS(cudaMemsetAsync)
SUCCEEDS(cudaMemPoolSetAccess) SUCCEEDS(cudaDeviceSetGraphMemAttribute)
MAKES_HANDLE(cudaUserObjectCreate) SUCCEEDS(cudaUserObjectRelease)
SUCCEEDS(cudaGraphRetainUserObject)

MAKES_HANDLE(cublasCreate_v2) SUCCEEDS(cublasDestroy_v2) SUCCEEDS(cublasSetStream_v2)
SUCCEEDS(cublasSetWorkspace_v2) SUCCEEDS(cublasSetMathMode) ANSWERS_SECOND(cublasGetMathMode, 0)
SUCCEEDS(cublasSetPointerMode_v2) ANSWERS_SECOND(cublasGetPointerMode_v2, 0)
SUCCEEDS(cublasSetSmCountTarget) SUCCEEDS(cublasSgemm_v2) SUCCEEDS(cublasSgemmEx)
SUCCEEDS(cublasSgemmStridedBatched) SUCCEEDS(cublasSgemv_v2) SUCCEEDS(cublasGemmEx)
SUCCEEDS(cublasGemmStridedBatchedEx) SUCCEEDS(cublasLtMatmul)
    /* clang-format on */

    int cublasLtMatmulAlgoGetHeuristic(void *handle, void *operation, void *a, void *b, void *c,
                                       void *d, void *preference, int wanted, void *results,
                                       int *count) {
    *count = 1;
    return 0;
}

int cudaDeviceGetStreamPriorityRange(int *least, int *greatest) {
    *least = 0;
    *greatest = -5;
    return 0;
}

/* PyTorch warns about a graph with no nodes. */
int cudaGraphGetNodes(void *graph, void *nodes, size_t *count) {
    *count = !nodes;
    return 0;
}
