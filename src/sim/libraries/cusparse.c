/* cuSPARSE. The number of entries in a sparse result depends on where the operands' entries lie,
 * which is not known, so it is taken to be as large as evenly spread operands could make it. */
#include <limits.h>
#include <stdlib.h>

#include "sim/libraries/library.h"

enum { CUSPARSE_NO_MEMORY = 2, CUSPARSE_TOO_LARGE = 11 };
enum { INDEX_64_BITS = 3, MOST_INDICES_WRITTEN = 1 << 22 };

static const char BUFFERS[] = "cuSPARSE's buffers";
static const char RESULT[] = "the entries of a sparse result";

struct handle {
    void *stream;
    int pointer_mode;
};

struct sparse {
    size_t rows, columns, entries;
    void *offsets, *indices; /* of a matrix that is compressed by rows */
    size_t index_bytes, value_bytes;
};

struct dense {
    size_t elements;
};

static int create_sparse(struct sparse **matrix, struct sparse contents, int index_type, int type) {
    contents.index_bytes = index_type == INDEX_64_BITS ? 8 : 4;
    contents.value_bytes = bytes_of_cuda_type(type);
    if (!(*matrix = malloc(sizeof contents)))
        return CUSPARSE_NO_MEMORY;
    **matrix = contents;
    return 0;
}

int cusparseCreateCsr(struct sparse **matrix, size_t rows, size_t columns, size_t entries,
                      void *offsets, void *indices, SKIP(2, a), int index_type, int base,
                      int type) {
    struct sparse contents = {rows, columns, entries, .offsets = offsets, .indices = indices};
    return create_sparse(matrix, contents, index_type, type);
}

int cusparseCreateCsc(struct sparse **matrix, size_t rows, size_t columns, size_t entries,
                      SKIP(4, a), int index_type, int base, int type) {
    return create_sparse(matrix, (struct sparse){rows, columns, .entries = entries}, index_type,
                         type);
}

int cusparseCreateCoo(struct sparse **matrix, size_t rows, size_t columns, size_t entries,
                      SKIP(3, a), int index_type, int base, int type) {
    return create_sparse(matrix, (struct sparse){rows, columns, .entries = entries}, index_type,
                         type);
}

int cusparseCreateDnMat(struct dense **matrix, size_t rows, size_t columns) {
    if (!(*matrix = malloc(sizeof **matrix)))
        return CUSPARSE_NO_MEMORY;
    (*matrix)->elements = rows * columns;
    return 0;
}

int cusparseCreateDnVec(struct dense **vector, size_t length) {
    return cusparseCreateDnMat(vector, length, 1);
}

#define DESTROYS(name)                                                                             \
    int name(void *descriptor) {                                                                   \
        free(descriptor);                                                                          \
        return 0;                                                                                  \
    }

int cusparseCsrSetPointers(struct sparse *matrix, void *offsets, void *indices) {
    matrix->offsets = offsets;
    matrix->indices = indices;
    return 0;
}

int cusparseSpMatGetSize(const struct sparse *matrix, size_t *rows, size_t *columns,
                         size_t *entries) {
    *rows = matrix->rows;
    *columns = matrix->columns;
    *entries = matrix->entries;
    return 0;
}

static int give_buffer(size_t bytes, size_t *answer) {
    *answer = allowed(BUFFERS, bytes);
    return 0;
}

static size_t bytes_of_entries(const struct sparse *matrix, size_t count) {
    return count * (matrix->index_bytes + matrix->value_bytes);
}

/* A product with a dense operand notes only where each block of threads starts. */
static int give_partition(const struct sparse *matrix, size_t *bytes) {
    return give_buffer(bytes_of_entries(matrix, matrix->entries / 128 + 1), bytes);
}

int cusparseSpMV_bufferSize(SKIP(3, a), const struct sparse *matrix, SKIP(5, b), size_t *bytes) {
    return give_partition(matrix, bytes);
}

int cusparseSpMM_bufferSize(SKIP(4, a), const struct sparse *matrix, SKIP(5, b), size_t *bytes) {
    return give_partition(matrix, bytes);
}

int cusparseSDDMM_bufferSize(SKIP(7, a), const struct sparse *matrix, SKIP(2, b), size_t *bytes) {
    return give_partition(matrix, bytes);
}

/* A triangular solver keeps a reordered copy of the matrix and of the right-hand side. */
static int give_copies(const struct sparse *matrix, const struct dense *side, size_t *bytes) {
    return give_buffer(bytes_of_entries(matrix, matrix->entries + matrix->rows) +
                           side->elements * matrix->value_bytes,
                       bytes);
}

int cusparseSpSV_bufferSize(SKIP(3, a), const struct sparse *matrix, const struct dense *side,
                            SKIP(4, b), size_t *bytes) {
    return give_copies(matrix, side, bytes);
}

int cusparseSpSM_bufferSize(SKIP(4, a), const struct sparse *matrix, const struct dense *side,
                            SKIP(4, b), size_t *bytes) {
    return give_copies(matrix, side, bytes);
}

static void set_index(void *indices, size_t index_bytes, size_t position, size_t value) {
    if (index_bytes == sizeof(int64_t))
        ((int64_t *)indices)[position] = (int64_t)value;
    else
        ((int32_t *)indices)[position] = (int32_t)value;
}

/* Gives a result valid indices, with as many entries in each row. A large one is left alone, since
 * writing to it would take real RAM. */
static void spread_entries(const struct sparse *matrix) {
    if (!matrix->offsets || !matrix->rows || matrix->entries + matrix->rows > MOST_INDICES_WRITTEN)
        return;
    size_t start = 0;
    set_index(matrix->offsets, matrix->index_bytes, 0, 0);
    for (size_t row = 1; row <= matrix->rows; row++) {
        size_t end = row * matrix->entries / matrix->rows;
        set_index(matrix->offsets, matrix->index_bytes, row, end);
        for (size_t i = start; matrix->indices && i < end; i++)
            set_index(matrix->indices, matrix->index_bytes, i,
                      (i - start) * matrix->columns / (end - start));
        start = end;
    }
}

/* How many pairs of entries meet in a product of two sparse matrices. */
static size_t pairs_in(const struct sparse *left, const struct sparse *right) {
    size_t inner = larger(right->rows, 1);
    return (size_t)(((unsigned __int128)left->entries * right->entries + inner - 1) / inner);
}

/* These are called twice: with no buffer to learn its size, and then to use it. */
int cusparseSpGEMM_workEstimation(SKIP(4, a), const struct sparse *left, const struct sparse *right,
                                  SKIP(5, b), size_t *bytes) {
    return give_buffer((left->entries + pairs_in(left, right) + 1) * left->index_bytes, bytes);
}

/* The default algorithm stores every pair's product, and sorts them into a second copy. */
int cusparseSpGEMM_compute(SKIP(4, a), const struct sparse *left, const struct sparse *right,
                           void *beta, struct sparse *result, SKIP(3, b), size_t *bytes) {
    size_t pairs = pairs_in(left, right);
    result->entries = smaller(pairs, result->rows * result->columns);
    allowed(RESULT, bytes_of_entries(result, result->entries));
    return give_buffer(2 * bytes_of_entries(result, pairs + 1), bytes);
}

int cusparseSpGEMM_copy(SKIP(7, before), const struct sparse *result) {
    spread_entries(result);
    return 0;
}

static struct sparse sum_of(size_t rows, size_t columns, size_t entries, void *offsets,
                            void *indices) {
    return (struct sparse){rows,    columns, smaller(entries, rows * columns),
                           offsets, indices, .index_bytes = sizeof(int)};
}

int cusparseXcsrgeam2Nnz(void *handle, unsigned rows, unsigned columns, void *left,
                         unsigned left_entries, SKIP(3, a), unsigned right_entries, SKIP(3, b),
                         int *offsets, int *entries) {
    struct sparse sum = sum_of(rows, columns, (size_t)left_entries + right_entries, offsets, NULL);
    if (sum.entries > INT_MAX)
        return CUSPARSE_TOO_LARGE;
    *entries = (int)sum.entries;
    spread_entries(&sum);
    return 0;
}

#define CSRGEAM(name, element_bytes)                                                               \
    int name##_bufferSizeExt(void *handle, unsigned rows, SKIP(17, a), size_t *bytes) {            \
        return give_buffer((rows + 1) * sizeof(int), bytes);                                       \
    }                                                                                              \
    int name(void *handle, unsigned rows, unsigned columns, SKIP(2, a), unsigned left_entries,     \
             SKIP(5, b), unsigned right_entries, SKIP(5, c), int *offsets, int *indices) {         \
        struct sparse sum =                                                                        \
            sum_of(rows, columns, (size_t)left_entries + right_entries, offsets, indices);         \
        sum.value_bytes = element_bytes;                                                           \
        allowed(RESULT, bytes_of_entries(&sum, sum.entries));                                      \
        spread_entries(&sum);                                                                      \
        return 0;                                                                                  \
    }

/* Sorting takes a second copy of the keys and of the permutation. */
#define SORTS(name)                                                                                \
    int name(SKIP(3, a), unsigned entries, SKIP(2, b), size_t *bytes) {                            \
        return give_buffer((size_t)entries * 4 * sizeof(int), bytes);                              \
    }

int cusparseCsr2cscEx2_bufferSize(SKIP(3, a), unsigned entries, SKIP(10, b), size_t *bytes) {
    return give_buffer((size_t)entries * 4 * sizeof(int), bytes);
}

/* Rows that lie outside the matrix were never computed, and count as its last. */
int cusparseXcoo2csr(void *handle, const int *rows_of_entries, int entries, int rows, int *offsets,
                     int base) {
    if ((size_t)entries + (size_t)rows > MOST_INDICES_WRITTEN)
        return 0;
    for (int row = 0, entry = 0; row < rows; row++) {
        while (entry < entries && (unsigned)(rows_of_entries[entry] - base) < (unsigned)row)
            entry++;
        offsets[row] = entry + base;
    }
    offsets[rows] = entries + base;
    return 0;
}

int cusparseXcsr2coo(void *handle, const int *offsets, int entries, int rows, int *rows_of_entries,
                     int base) {
    if ((size_t)entries + (size_t)rows > MOST_INDICES_WRITTEN)
        return 0;
    for (int entry = 0, row = 0; entry < entries; entry++) {
        while (row + 1 < rows && offsets[row + 1] <= entry + base)
            row++;
        rows_of_entries[entry] = row + base;
    }
    return 0;
}

int cusparseCreateIdentityPermutation(void *handle, int length, int *permutation) {
    for (int i = 0; length <= MOST_INDICES_WRITTEN && i < length; i++)
        permutation[i] = i;
    return 0;
}

/* A solver for blocks keeps the level of each row and block. */
static int give_levels(size_t rows, size_t blocks, int *bytes) {
    *bytes = (int)allowed(BUFFERS, smaller((rows + blocks) * 2 * sizeof(int), INT_MAX));
    return 0;
}

#define BSRSV(name, element_bytes)                                                                 \
    int name##_bufferSize(SKIP(3, a), unsigned rows, unsigned blocks, SKIP(6, b), int *bytes) {    \
        return give_levels(rows, blocks, bytes);                                                   \
    }                                                                                              \
    SUCCEEDS(name##_analysis) SUCCEEDS(name##_solve)
#define BSRSM(name, element_bytes)                                                                 \
    int name##_bufferSize(SKIP(4, a), unsigned rows, int sides, unsigned blocks, SKIP(6, b),       \
                          int *bytes) {                                                            \
        return give_levels(rows, blocks, bytes);                                                   \
    }                                                                                              \
    SUCCEEDS(name##_analysis) SUCCEEDS(name##_solve)
#define FINDS_NO_ZERO_PIVOT(name)                                                                  \
    int name(SKIP(2, before), int *position) {                                                     \
        *position = -1;                                                                            \
        return 0;                                                                                  \
    }

/* clang-format off */
MAKES_OBJECT(cusparseCreate, cusparseDestroy, struct handle, CUSPARSE_NO_MEMORY)
KEEPS_SETTING(cusparseSetStream, cusparseGetStream, struct handle, stream)
KEEPS_SETTING(cusparseSetPointerMode, cusparseGetPointerMode, struct handle, pointer_mode)
DESTROYS(cusparseDestroySpMat) DESTROYS(cusparseDestroyDnMat) DESTROYS(cusparseDestroyDnVec)
SUCCEEDS(cusparseCooSetStridedBatch) SUCCEEDS(cusparseCsrSetStridedBatch)
SUCCEEDS(cusparseDnMatSetStridedBatch) SUCCEEDS(cusparseSpMatSetAttribute)
MAKES_TOKEN(cusparseCreateMatDescr) SUCCEEDS(cusparseDestroyMatDescr) SUCCEEDS(cusparseSetMatType)
SUCCEEDS(cusparseSetMatDiagType) SUCCEEDS(cusparseSetMatFillMode) SUCCEEDS(cusparseSetMatIndexBase)

SUCCEEDS(cusparseSpMV) SUCCEEDS(cusparseSpMV_preprocess) SUCCEEDS(cusparseSpMM)
SUCCEEDS(cusparseSpMM_preprocess) SUCCEEDS(cusparseSDDMM) SUCCEEDS(cusparseSDDMM_preprocess)
MAKES_TOKEN(cusparseSpGEMM_createDescr) SUCCEEDS(cusparseSpGEMM_destroyDescr)
MAKES_TOKEN(cusparseSpSV_createDescr) SUCCEEDS(cusparseSpSV_destroyDescr)
SUCCEEDS(cusparseSpSV_analysis) SUCCEEDS(cusparseSpSV_solve)
MAKES_TOKEN(cusparseSpSM_createDescr) SUCCEEDS(cusparseSpSM_destroyDescr)
SUCCEEDS(cusparseSpSM_analysis) SUCCEEDS(cusparseSpSM_solve)

ALL_TYPES(CSRGEAM, cusparse, csrgeam2)
SORTS(cusparseXcoosort_bufferSizeExt) SORTS(cusparseXcsrsort_bufferSizeExt)
SUCCEEDS(cusparseXcoosortByRow) SUCCEEDS(cusparseXcoosortByColumn) SUCCEEDS(cusparseXcsrsort)
SUCCEEDS(cusparseCsr2cscEx2)

ALL_TYPES(TYPED_SUCCEEDS, cusparse, bsrmv) ALL_TYPES(TYPED_SUCCEEDS, cusparse, bsrmm)
ALL_TYPES(BSRSV, cusparse, bsrsv2) ALL_TYPES(BSRSM, cusparse, bsrsm2)
MAKES_TOKEN(cusparseCreateBsrsv2Info) SUCCEEDS(cusparseDestroyBsrsv2Info)
MAKES_TOKEN(cusparseCreateBsrsm2Info) SUCCEEDS(cusparseDestroyBsrsm2Info)
FINDS_NO_ZERO_PIVOT(cusparseXbsrsv2_zeroPivot) FINDS_NO_ZERO_PIVOT(cusparseXbsrsm2_zeroPivot)
