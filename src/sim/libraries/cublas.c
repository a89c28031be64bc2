/* cuBLAS computes nothing here, so values on the simulated GPU are meaningless. */
#include <stdatomic.h>
#include <stdint.h>

#define SUCCEEDS(name)                                                                             \
    int name(void) { return 0; }

static _Atomic uintptr_t next_handle = 0x1000;

int cublasCreate_v2(uintptr_t *handle) {
    *handle = atomic_fetch_add(&next_handle, 16);
    return 0;
}

int cublasGetMathMode(void *handle, int *mode) { return *mode = 0; }

int cublasGetPointerMode_v2(void *handle, int *mode) { return *mode = 0; }

int cublasLtMatmulAlgoGetHeuristic(void *handle, void *operation, void *a, void *b, void *c,
                                   void *d, void *preference, int wanted, void *results,
                                   int *count) {
    *count = 1;
    return 0;
}

/* clang-format off */
SUCCEEDS(cublasDestroy_v2) SUCCEEDS(cublasSetStream_v2) SUCCEEDS(cublasSetWorkspace_v2)
SUCCEEDS(cublasSetMathMode) SUCCEEDS(cublasSetPointerMode_v2) SUCCEEDS(cublasSetSmCountTarget)
SUCCEEDS(cublasSgemm_v2) SUCCEEDS(cublasSgemmEx) SUCCEEDS(cublasSgemmStridedBatched)
SUCCEEDS(cublasSgemv_v2) SUCCEEDS(cublasGemmEx) SUCCEEDS(cublasGemmStridedBatchedEx)
SUCCEEDS(cublasLtMatmul)
    /* clang-format on */
