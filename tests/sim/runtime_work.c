/* The stand-in's kernels, streams and matrix products. They succeed and compute nothing, so values
 * on the simulated GPU are meaningless. NVIDIA's headers are left out: arguments that are ignored
 * need no types. */
#include <stdatomic.h>
#include <stdint.h>
#include <string.h>

/* Enough for indices and scalars; more would touch memory that the machine does not have. */
enum { MAX_COPY = 1 << 20 };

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
SUCCEEDS(__cudaPushCallConfiguration) SUCCEEDS(__cudaPopCallConfiguration)
SUCCEEDS(__cudaLaunchKernel) SUCCEEDS(cudaLaunchKernel) SUCCEEDS(cudaLaunchKernelExC)
MAKES_HANDLE(__cudaGetKernel) SUCCEEDS(cudaFuncSetAttribute)
ANSWERS(cudaOccupancyMaxActiveBlocksPerMultiprocessor, 2)
ANSWERS(cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags, 2)

SUCCEEDS(cudaDeviceSynchronize) ANSWERS(cudaDeviceCanAccessPeer, 0)
MAKES_HANDLE(cudaStreamCreate) MAKES_HANDLE(cudaStreamCreateWithFlags)
MAKES_HANDLE(cudaStreamCreateWithPriority) SUCCEEDS(cudaStreamDestroy) SUCCEEDS(cudaStreamQuery)
SUCCEEDS(cudaStreamSynchronize) SUCCEEDS(cudaStreamWaitEvent)
ANSWERS_SECOND(cudaStreamIsCapturing, 0) ANSWERS_SECOND(cudaStreamGetCaptureInfo, 0)
ANSWERS_SECOND(cudaStreamGetCaptureInfo_v2, 0) SUCCEEDS(cudaThreadExchangeStreamCaptureMode)
MAKES_HANDLE(cudaEventCreate) MAKES_HANDLE(cudaEventCreateWithFlags) SUCCEEDS(cudaEventDestroy)
SUCCEEDS(cudaEventRecord) SUCCEEDS(cudaEventRecordWithFlags) SUCCEEDS(cudaEventQuery)
SUCCEEDS(cudaEventSynchronize) SUCCEEDS(cudaMemset) SUCCEEDS(cudaMemsetAsync)
ANSWERS(cudaPointerGetAttributes, 0)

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

int cudaMemcpy(void *to, const void *from, size_t bytes) {
    if (bytes <= MAX_COPY)
        memmove(to, from, bytes);
    return 0;
}

int cudaMemcpyAsync(void *to, const void *from, size_t bytes) {
    return cudaMemcpy(to, from, bytes);
}

int cudaMemcpyPeerAsync(void *to, int to_device, const void *from, int from_device, size_t bytes) {
    return cudaMemcpy(to, from, bytes);
}
