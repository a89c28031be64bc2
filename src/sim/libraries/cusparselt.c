/* cuSPARSELt, which multiplies matrices of which half the elements are zero. */
#include "sim/libraries/library.h"

/* The caller provides the room for a descriptor, which is far larger than this. */
struct matrix {
    size_t elements, element_bytes;
};

int cusparseLtStructuredDescriptorInit(void *handle, struct matrix *matrix, size_t rows,
                                       size_t columns, SKIP(2, layout), int type) {
    *matrix = (struct matrix){rows * columns, bytes_of_cuda_type(type)};
    return 0;
}

/* Half the elements are kept. Their places take a bit for each element, or two in float32. */
int cusparseLtSpMMACompressedSize2(void *handle, const struct matrix *matrix, size_t *compressed,
                                   size_t *buffer) {
    size_t places = matrix->elements / (matrix->element_bytes == sizeof(float) ? 4 : 8);
    *compressed = matrix->elements * matrix->element_bytes / 2 + places;
    *buffer = allowed("cuSPARSELt's buffer", places);
    return 0;
}

int cusparseLtMatmulGetWorkspace(void *handle, void *plan, size_t *bytes) {
    *bytes = 0;
    return 0;
}

int cusparseLtMatmulAlgGetAttribute(SKIP(3, before), void *value, size_t bytes) {
    clear_memory(value, bytes);
    return 0;
}

/* clang-format off */
SUCCEEDS(cusparseLtInit) SUCCEEDS(cusparseLtDestroy) SUCCEEDS(cusparseLtDenseDescriptorInit)
SUCCEEDS(cusparseLtMatDescriptorDestroy) SUCCEEDS(cusparseLtSpMMACompress2)
SUCCEEDS(cusparseLtMatmulDescriptorInit) SUCCEEDS(cusparseLtMatmulDescSetAttribute)
SUCCEEDS(cusparseLtMatmulAlgSelectionInit) SUCCEEDS(cusparseLtMatmulAlgSetAttribute)
SUCCEEDS(cusparseLtMatmulPlanInit) SUCCEEDS(cusparseLtMatmulPlanDestroy)
SUCCEEDS(cusparseLtMatmulSearch) SUCCEEDS(cusparseLtMatmul)
