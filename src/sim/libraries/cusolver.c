/* cuSOLVER's dense routines. Each asks for a workspace that is estimated from the matrix's size,
 * and then reports success. */
#include <limits.h>
#include <stdlib.h>

#include "sim/libraries/library.h"

enum { CUSOLVER_NO_MEMORY = 2, CUSOLVER_INVALID_VALUE = 3 };

struct handle {
    void *stream;
    int deterministic_mode, math_mode;
};

/* The estimates, in elements, for a matrix of m by n. */

/* Factorisations that work in place need one block of columns. */
static size_t panel(size_t m, size_t n) { return larger(m, n) * smaller(smaller(m, n), 256); }

static size_t one_copy(size_t m, size_t n) { return m * n + panel(m, n); }

static size_t eigenvectors(size_t n) { return 3 * n * n + panel(n, n); }

static size_t singular_vectors(size_t m, size_t n) {
    return one_copy(m, n) + m * n + 2 * smaller(m, n) * smaller(m, n);
}

/* For each matrix of a batch that Jacobi's method works on. */
static size_t small_jacobi(size_t m, size_t n) { return 1024 + (m + 1) * (n + 1); }

static const char WORKSPACE[] = "cuSOLVER's workspace";

static int give_elements(size_t elements, size_t element_bytes, int *answer) {
    if (elements > INT_MAX)
        return CUSOLVER_INVALID_VALUE;
    *answer = (int)elements;
    allowed(WORKSPACE, elements * element_bytes);
    return 0;
}

static int give_bytes(size_t elements, int type, size_t *on_card, size_t *on_host) {
    *on_card = allowed(WORKSPACE, elements * bytes_of_cuda_type(type));
    *on_host = 0;
    return 0;
}

/* The routines that have a name for each type. The parameters include `size`. */
#define SIZES(name, element_bytes, elements, ...)                                                  \
    int name##_bufferSize(void *handle, __VA_ARGS__) {                                             \
        return give_elements(elements, element_bytes, size);                                       \
    }
#define EACH_INFO_THEN_ONE_AFTER(count, name)                                                      \
    int name(SKIP(count, before), int *infos, void *other, int batch) {                            \
        clear_memory(infos, (size_t)batch * sizeof *infos);                                        \
        return 0;                                                                                  \
    }

#define POTRF(name, bytes)                                                                         \
    SIZES(name, bytes, panel(n, n), int triangle, unsigned n, SKIP(2, a), int *size)               \
    ONE_INFO_AFTER(7, name) EACH_INFO_AFTER(5, name##Batched)
#define POTRS(name, bytes) ONE_INFO_AFTER(8, name) ONE_INFO_AFTER(8, name##Batched)
#define POTRI(name, bytes)                                                                         \
    SIZES(name, bytes, one_copy(n, n), int triangle, unsigned n, SKIP(2, a), int *size)            \
    ONE_INFO_AFTER(7, name)
#define GETRF(name, bytes)                                                                         \
    SIZES(name, bytes, one_copy(m, n), unsigned m, unsigned n, SKIP(2, a), int *size)              \
    ONE_INFO_AFTER(7, name)
#define GETRS(name, bytes) ONE_INFO_AFTER(9, name)
#define SYTRF(name, bytes)                                                                         \
    SIZES(name, bytes, panel(n, n), unsigned n, SKIP(2, a), int *size) ONE_INFO_AFTER(8, name)
#define GEQRF(name, bytes)                                                                         \
    SIZES(name, bytes, panel(m, n), unsigned m, unsigned n, SKIP(2, a), int *size)                 \
    ONE_INFO_AFTER(8, name)
#define ORGQR(name, bytes)                                                                         \
    SIZES(name, bytes, panel(m, n), unsigned m, unsigned n, SKIP(4, a), int *size)                 \
    ONE_INFO_AFTER(9, name)
#define ORMQR(name, bytes)                                                                         \
    SIZES(name, bytes, panel(m, n), SKIP(2, a), unsigned m, unsigned n, SKIP(6, b), int *size)     \
    ONE_INFO_AFTER(13, name)
#define SYEVD(name, bytes)                                                                         \
    SIZES(name, bytes, eigenvectors(n), SKIP(2, a), unsigned n, SKIP(3, b), int *size)             \
    ONE_INFO_AFTER(9, name)
#define SYEVJ(name, bytes)                                                                         \
    SYEVD(name, bytes)                                                                             \
    SIZES(name##Batched, bytes, small_jacobi(n, n) * batch, SKIP(2, a), unsigned n, SKIP(3, b),    \
          int *size, void *settings, unsigned batch)                                               \
    EACH_INFO_THEN_ONE_AFTER(9, name##Batched)
#define GESVD(name, bytes)                                                                         \
    SIZES(name, bytes, singular_vectors(m, n), unsigned m, unsigned n, int *size)                  \
    ONE_INFO_AFTER(15, name)
#define GESVDJ(name, bytes)                                                                        \
    SIZES(name, bytes, singular_vectors(m, n), SKIP(2, a), unsigned m, unsigned n, SKIP(7, b),     \
          int *size)                                                                               \
    ONE_INFO_AFTER(14, name)                                                                       \
    SIZES(name##Batched, bytes, small_jacobi(m, n) * batch, int job, unsigned m, unsigned n,       \
          SKIP(7, a), int *size, void *settings, unsigned batch)                                   \
    EACH_INFO_THEN_ONE_AFTER(13, name##Batched)
#define GESVDA(name, bytes)                                                                        \
    SIZES(name, bytes, singular_vectors(m, n) * batch, SKIP(2, a), unsigned m, unsigned n,         \
          SKIP(11, b), int *size, unsigned batch)                                                  \
    EACH_INFO_THEN_ONE_AFTER(18, name)

/* The routines that take the type as an argument, and sizes of 64 bits. */

int cusolverDnXpotrf_bufferSize(SKIP(3, a), size_t n, int type, SKIP(3, b), size_t *on_card,
                                size_t *on_host) {
    return give_bytes(panel(n, n), type, on_card, on_host);
}

int cusolverDnXgetrf_bufferSize(SKIP(2, a), size_t m, size_t n, int type, SKIP(3, b),
                                size_t *on_card, size_t *on_host) {
    return give_bytes(one_copy(m, n), type, on_card, on_host);
}

int cusolverDnXgeqrf_bufferSize(SKIP(2, a), size_t m, size_t n, int type, SKIP(5, b),
                                size_t *on_card, size_t *on_host) {
    return give_bytes(panel(m, n), type, on_card, on_host);
}

int cusolverDnXsytrs_bufferSize(SKIP(2, a), size_t n, size_t columns, int type, SKIP(6, b),
                                size_t *on_card, size_t *on_host) {
    return give_bytes(n * columns, type, on_card, on_host);
}

int cusolverDnXsyevd_bufferSize(SKIP(4, a), size_t n, int type, SKIP(5, b), size_t *on_card,
                                size_t *on_host) {
    return give_bytes(eigenvectors(n), type, on_card, on_host);
}

int cusolverDnXsyevBatched_bufferSize(SKIP(4, a), size_t n, int type, SKIP(5, b), size_t *on_card,
                                      size_t *on_host, size_t batch) {
    return give_bytes(larger(eigenvectors(n), small_jacobi(n, n)) * batch, type, on_card, on_host);
}

int cusolverDnXsyevBatched(SKIP(15, before), int *infos, size_t batch) {
    clear_memory(infos, batch * sizeof *infos);
    return 0;
}

int cusolverDnXgeev_bufferSize(SKIP(4, a), size_t n, int type, SKIP(11, b), size_t *on_card,
                               size_t *on_host) {
    return give_bytes(eigenvectors(n), type, on_card, on_host);
}

/* clang-format off */
MAKES_OBJECT(cusolverDnCreate, cusolverDnDestroy, struct handle, CUSOLVER_NO_MEMORY)
KEEPS_SETTING(cusolverDnSetStream, cusolverDnGetStream, struct handle, stream)
KEEPS_SETTING(cusolverDnSetMathMode, cusolverDnGetMathMode, struct handle, math_mode)
KEEPS_SETTING(cusolverDnSetDeterministicMode, cusolverDnGetDeterministicMode, struct handle,
              deterministic_mode)
MAKES_TOKEN(cusolverDnCreateParams) SUCCEEDS(cusolverDnDestroyParams)
MAKES_TOKEN(cusolverDnCreateGesvdjInfo) SUCCEEDS(cusolverDnDestroyGesvdjInfo)
MAKES_TOKEN(cusolverDnCreateSyevjInfo) SUCCEEDS(cusolverDnDestroySyevjInfo)
SUCCEEDS(cusolverDnXgesvdjSetMaxSweeps) SUCCEEDS(cusolverDnXgesvdjSetSortEig)
SUCCEEDS(cusolverDnXgesvdjSetTolerance) SUCCEEDS(cusolverDnXsyevjSetMaxSweeps)
SUCCEEDS(cusolverDnXsyevjSetSortEig) SUCCEEDS(cusolverDnXsyevjSetTolerance)

ALL_TYPES(POTRF, cusolverDn, potrf) ALL_TYPES(POTRS, cusolverDn, potrs)
ALL_TYPES(POTRI, cusolverDn, potri) ALL_TYPES(GETRF, cusolverDn, getrf)
ALL_TYPES(GETRS, cusolverDn, getrs) ALL_TYPES(SYTRF, cusolverDn, sytrf)
ALL_TYPES(GEQRF, cusolverDn, geqrf) ALL_TYPES(GESVD, cusolverDn, gesvd)
ALL_TYPES(GESVDJ, cusolverDn, gesvdj) ALL_TYPES(GESVDA, cusolverDn, gesvdaStridedBatched)
REAL_TYPES(ORGQR, cusolverDn, orgqr) COMPLEX_TYPES(ORGQR, cusolverDn, ungqr)
REAL_TYPES(ORMQR, cusolverDn, ormqr) COMPLEX_TYPES(ORMQR, cusolverDn, unmqr)
REAL_TYPES(SYEVD, cusolverDn, syevd) COMPLEX_TYPES(SYEVD, cusolverDn, heevd)
REAL_TYPES(SYEVJ, cusolverDn, syevj) COMPLEX_TYPES(SYEVJ, cusolverDn, heevj)

ONE_INFO_AFTER(12, cusolverDnXpotrf) ONE_INFO_AFTER(11, cusolverDnXpotrs)
ONE_INFO_AFTER(13, cusolverDnXgetrf) ONE_INFO_AFTER(12, cusolverDnXgetrs)
ONE_INFO_AFTER(14, cusolverDnXgeqrf) ONE_INFO_AFTER(15, cusolverDnXsytrs)
ONE_INFO_AFTER(15, cusolverDnXsyevd) ONE_INFO_AFTER(21, cusolverDnXgeev)
