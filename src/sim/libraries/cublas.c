/* cuBLAS and cuBLASLt. They work in memory that the caller gives them, so no size is estimated.
 * cuBLASLt's descriptors need no card, and are left to the real library. */
#include <stdlib.h>

#include "sim/libraries/library.h"
#include "sim/pages.h"

enum { CUBLAS_NO_MEMORY = 3 };

struct handle {
    void *stream;
    int math_mode, pointer_mode, atomics_mode, multiprocessors;
};

/* MAGMA moves matrices with these, and works on them on the host. */
static int copy_columns(int rows, int columns, int element_bytes, const char *from, int from_stride,
                        char *to, int to_stride) {
    size_t element = (size_t)element_bytes, run = (size_t)rows * element;
    if (from_stride == rows && to_stride == rows) {
        run *= (size_t)columns;
        columns = 1;
    }
    for (size_t i = 0; run && i < (size_t)columns; i++)
        pages_copy(to + i * (size_t)to_stride * element, from + i * (size_t)from_stride * element,
                   run);
    return 0;
}

#define COPIES(direction, suffix)                                                                  \
    int cublas##direction##Matrix##suffix(int rows, int columns, int element_bytes,                \
                                          const void *from, int from_stride, void *to,             \
                                          int to_stride) {                                         \
        return copy_columns(rows, columns, element_bytes, from, from_stride, to, to_stride);       \
    }                                                                                              \
    int cublas##direction##Vector##suffix(int length, int element_bytes, const void *from,         \
                                          int from_stride, void *to, int to_stride) {              \
        return copy_columns(1, length, element_bytes, from, from_stride, to, to_stride);           \
    }

struct algorithm {
    uint64_t opaque[8];
};

struct heuristic {
    struct algorithm algorithm;
    size_t workspace;
    int status;
    float waves;
    int reserved[4];
};

int cublasLtMatmulAlgoGetHeuristic(SKIP(7, before), int room, struct heuristic *results,
                                   int *count) {
    *count = room > 0;
    clear_memory(results, (size_t)*count * sizeof *results);
    return 0;
}

int cublasLtMatmulAlgoInit(SKIP(8, before), struct algorithm *algorithm) {
    *algorithm = (struct algorithm){0};
    return 0;
}

int cublasLtMatmulAlgoCheck(SKIP(7, before), struct heuristic *result) {
    *result = (struct heuristic){0};
    return 0;
}

/* The caller may use the answer as an index, which counts from 1. */
#define FINDS_FIRST(name)                                                                          \
    int name(void *handle, int length, SKIP(2, before), int *index) {                              \
        *index = length > 0;                                                                       \
        return 0;                                                                                  \
    }

#define GEQRF(name, element_bytes) ONE_INFO_AFTER(6, name)
#define GETRS(name, element_bytes) ONE_INFO_AFTER(9, name)
#define GETRF(name, element_bytes) EACH_INFO_AFTER(5, name)
#define GETRI(name, element_bytes) EACH_INFO_AFTER(7, name)
#define MATINV(name, element_bytes) EACH_INFO_AFTER(6, name)
#define GELS(name, element_bytes)                                                                  \
    int name(SKIP(9, before), int *info, int *infos, int batch) {                                  \
        clear_memory(info, sizeof *info);                                                          \
        clear_memory(infos, (size_t)batch * sizeof *infos);                                        \
        return 0;                                                                                  \
    }

/* Each routine has a twin that takes sizes of 64 bits. */
#define COMPUTES(name) SUCCEEDS(name) SUCCEEDS(name##_64)
#define TYPED_COMPUTES(name, element_bytes) COMPUTES(name)
#define REAL(routine) REAL_TYPES(TYPED_COMPUTES, cublas, routine)
#define COMPLEX(routine) COMPLEX_TYPES(TYPED_COMPUTES, cublas, routine)
#define ANY(routine) REAL(routine) COMPLEX(routine)

/* clang-format off */
MAKES_OBJECT(cublasCreate_v2, cublasDestroy_v2, struct handle, CUBLAS_NO_MEMORY)
KEEPS_SETTING(cublasSetStream_v2, cublasGetStream_v2, struct handle, stream)
KEEPS_SETTING(cublasSetMathMode, cublasGetMathMode, struct handle, math_mode)
KEEPS_SETTING(cublasSetPointerMode_v2, cublasGetPointerMode_v2, struct handle, pointer_mode)
KEEPS_SETTING(cublasSetAtomicsMode, cublasGetAtomicsMode, struct handle, atomics_mode)
KEEPS_SETTING(cublasSetSmCountTarget, cublasGetSmCountTarget, struct handle, multiprocessors)
SUCCEEDS(cublasSetWorkspace_v2) SUCCEEDS(cublasSetEmulationStrategy)
COPIES(Set, ) COPIES(Get, ) COPIES(Set, Async) COPIES(Get, Async)

ANY(axpy_v2) ANY(copy_v2) ANY(rot_v2) ANY(scal_v2) ANY(swap_v2) REAL(asum_v2) REAL(dot_v2)
REAL(nrm2_v2) REAL(rotm_v2) COMPLEX(dotc_v2) COMPLEX(dotu_v2)
ALL_TYPES(TYPED_SUCCEEDS, cublas, rotg_v2) REAL_TYPES(TYPED_SUCCEEDS, cublas, rotmg_v2)
COMPUTES(cublasScasum_v2) COMPUTES(cublasDzasum_v2) COMPUTES(cublasScnrm2_v2)
COMPUTES(cublasDznrm2_v2) COMPUTES(cublasCsrot_v2) COMPUTES(cublasZdrot_v2)
COMPUTES(cublasCsscal_v2) COMPUTES(cublasZdscal_v2) COMPUTES(cublasAsumEx) COMPUTES(cublasAxpyEx)
COMPUTES(cublasCopyEx) COMPUTES(cublasDotEx) COMPUTES(cublasDotcEx) COMPUTES(cublasNrm2Ex)
COMPUTES(cublasRotEx) COMPUTES(cublasScalEx) COMPUTES(cublasSwapEx)
FINDS_FIRST(cublasIsamax_v2) FINDS_FIRST(cublasIdamax_v2) FINDS_FIRST(cublasIcamax_v2)
FINDS_FIRST(cublasIzamax_v2) FINDS_FIRST(cublasIsamin_v2) FINDS_FIRST(cublasIdamin_v2)
FINDS_FIRST(cublasIcamin_v2) FINDS_FIRST(cublasIzamin_v2)

ANY(gbmv_v2) ANY(gemv_v2) ANY(gemvBatched) ANY(gemvStridedBatched) ANY(symv_v2) ANY(syr_v2)
ANY(syr2_v2) ANY(tbmv_v2) ANY(tbsv_v2) ANY(tpmv_v2) ANY(tpsv_v2) ANY(trmv_v2) ANY(trsv_v2)
REAL(ger_v2) REAL(sbmv_v2) REAL(spmv_v2) REAL(spr_v2) REAL(spr2_v2) COMPLEX(gerc_v2)
COMPLEX(geru_v2) COMPLEX(hbmv_v2) COMPLEX(hemv_v2) COMPLEX(her_v2) COMPLEX(her2_v2)
COMPLEX(hpmv_v2) COMPLEX(hpr_v2) COMPLEX(hpr2_v2)

ANY(gemm_v2) ANY(gemmBatched) ANY(gemmStridedBatched) ANY(geam) ANY(dgmm) ANY(symm_v2) ANY(syrk_v2)
ANY(syr2k_v2) ANY(syrkx) ANY(trmm_v2) ANY(trsm_v2) ANY(trsmBatched) REAL(gemmGroupedBatched)
COMPLEX(gemm3m) COMPLEX(hemm_v2) COMPLEX(herk_v2) COMPLEX(her2k_v2) COMPLEX(herkx)
COMPUTES(cublasHgemm) COMPUTES(cublasHgemmBatched) COMPUTES(cublasHgemmStridedBatched)
COMPUTES(cublasSgemmEx) COMPUTES(cublasCgemmEx) COMPUTES(cublasGemmEx) COMPUTES(cublasGemmBatchedEx)
COMPUTES(cublasGemmStridedBatchedEx) COMPUTES(cublasGemmGroupedBatchedEx)

ALL_TYPES(GEQRF, cublas, geqrfBatched) ALL_TYPES(GETRS, cublas, getrsBatched)
ALL_TYPES(GETRF, cublas, getrfBatched) ALL_TYPES(GETRI, cublas, getriBatched)
ALL_TYPES(MATINV, cublas, matinvBatched) ALL_TYPES(GELS, cublas, gelsBatched)

MAKES_TOKEN(cublasLtCreate) SUCCEEDS(cublasLtDestroy) SUCCEEDS(cublasLtMatmul)
SUCCEEDS(cublasLtMatrixTransform)
