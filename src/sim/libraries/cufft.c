/* cuFFT's plans, each with a work area that the caller or the plan allocates. */
#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>
#include <uthash.h>

#include "sim/libraries/library.h"

enum { CUFFT_INVALID_PLAN = 1, CUFFT_NO_MEMORY = 2, CUFFT_INVALID_SIZE = 8 };
enum { MOST_DIMENSIONS = 3, LARGEST_RADIX = 127 };

struct plan {
    int number;
    bool caller_allocates;
    size_t work_bytes;
    CUdeviceptr own_work_area;
    UT_hash_handle hh;
};

struct transform {
    int rank;
    long long sizes[MOST_DIMENSIONS], batch;
    size_t complex_bytes;
    bool has_real_side;
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct plan *plans;

static struct plan *find_plan(int number) {
    struct plan *plan;
    pthread_mutex_lock(&mutex);
    HASH_FIND_INT(plans, &number, plan);
    pthread_mutex_unlock(&mutex);
    return plan;
}

int cufftCreate(int *number) {
    static int last_number;
    struct plan *plan = calloc(1, sizeof *plan);
    if (!plan)
        return CUFFT_NO_MEMORY;
    pthread_mutex_lock(&mutex);
    *number = plan->number = ++last_number;
    HASH_ADD_INT(plans, number, plan);
    pthread_mutex_unlock(&mutex);
    return 0;
}

int cufftDestroy(int number) {
    struct plan *plan = find_plan(number);
    if (!plan)
        return CUFFT_INVALID_PLAN;
    pthread_mutex_lock(&mutex);
    HASH_DEL(plans, plan);
    pthread_mutex_unlock(&mutex);
    if (plan->own_work_area)
        DRIVER(cuMemFree, 3020)(plan->own_work_area);
    free(plan);
    return 0;
}

int cufftSetAutoAllocation(int number, int is_automatic) {
    struct plan *plan = find_plan(number);
    if (plan)
        plan->caller_allocates = !is_automatic;
    return plan ? 0 : CUFFT_INVALID_PLAN;
}

int cufftGetSize(int number, size_t *work_bytes) {
    struct plan *plan = find_plan(number);
    if (plan)
        *work_bytes = plan->work_bytes;
    return plan ? 0 : CUFFT_INVALID_PLAN;
}

static bool has_large_factor(size_t length) {
    for (size_t radix = 2; radix <= LARGEST_RADIX; radix++)
        while (length % radix == 0)
            length /= radix;
    return length > 1;
}

/* Bluestein's method convolves in two buffers, each a power of two that holds the signal twice. */
static size_t bluestein_length(size_t length) {
    size_t padded = 1;
    while (padded < 2 * length - 1)
        padded *= 2;
    return 2 * padded;
}

/* One copy of the spectrum, unless some dimension takes more for Bluestein's method. */
static size_t work_area_of(const struct transform *transform) {
    size_t points = (size_t)transform->batch;
    for (int i = 0; i < transform->rank; i++)
        points *= (size_t)transform->sizes[i];
    size_t last = (size_t)transform->sizes[transform->rank - 1];
    size_t elements = transform->has_real_side ? points / last * (last / 2 + 1) : points;
    for (int i = 0; i < transform->rank; i++) {
        size_t length = (size_t)transform->sizes[i];
        if (has_large_factor(length))
            elements = larger(elements, points / length * bluestein_length(length));
    }
    return elements * transform->complex_bytes;
}

static int make_plan(int number, struct transform transform, size_t *work_bytes) {
    struct plan *plan = find_plan(number);
    if (!plan)
        return CUFFT_INVALID_PLAN;
    if (transform.rank < 1 || transform.rank > MOST_DIMENSIONS || transform.batch < 1)
        return CUFFT_INVALID_SIZE;
    for (int i = 0; i < transform.rank; i++)
        if (transform.sizes[i] < 1)
            return CUFFT_INVALID_SIZE;
    plan->work_bytes = allowed("cuFFT's work area", work_area_of(&transform));
    if (work_bytes)
        *work_bytes = plan->work_bytes;
    if (plan->caller_allocates)
        return 0;
    CUresult status =
        enter_context() ?: DRIVER(cuMemAlloc, 3020)(&plan->own_work_area, plan->work_bytes);
    return status ? CUFFT_NO_MEMORY : 0;
}

int cufftXtMakePlanMany(int number, int rank, const long long *sizes, SKIP(3, a), int input_type,
                        SKIP(3, b), int output_type, long long batch, size_t *work_bytes) {
    size_t input = bytes_of_cuda_type(input_type), output = bytes_of_cuda_type(output_type);
    struct transform transform = {.rank = rank,
                                  .batch = batch,
                                  .complex_bytes = larger(input, output),
                                  .has_real_side = input != output};
    for (int i = 0; i < rank && i < MOST_DIMENSIONS; i++)
        transform.sizes[i] = sizes[i];
    return make_plan(number, transform, work_bytes);
}

int cufftMakePlanMany(int number, int rank, const int *sizes, SKIP(6, layout), int kind, int batch,
                      size_t *work_bytes) {
    enum { COMPLEX_TO_COMPLEX = 0x29, IS_DOUBLE = 0x40 };
    struct transform transform = {.rank = rank,
                                  .batch = batch,
                                  .complex_bytes = kind & IS_DOUBLE ? 16 : 8,
                                  .has_real_side = (kind & ~IS_DOUBLE) != COMPLEX_TO_COMPLEX};
    for (int i = 0; i < rank && i < MOST_DIMENSIONS; i++)
        transform.sizes[i] = sizes[i];
    return make_plan(number, transform, work_bytes);
}

int cufftMakePlan1d(int number, int length, int kind, int batch, size_t *work_bytes) {
    return cufftMakePlanMany(number, 1, &length, 0, 0, 0, 0, 0, 0, kind, batch, work_bytes);
}

static int create_plan(int *number, int rank, const int *sizes, int kind, int batch) {
    int status = cufftCreate(number);
    if (status)
        return status;
    status = cufftMakePlanMany(*number, rank, sizes, 0, 0, 0, 0, 0, 0, kind, batch, NULL);
    if (status)
        cufftDestroy(*number);
    return status;
}

int cufftPlanMany(int *number, int rank, const int *sizes, SKIP(6, layout), int kind, int batch) {
    return create_plan(number, rank, sizes, kind, batch);
}

int cufftPlan1d(int *number, int length, int kind, int batch) {
    return create_plan(number, 1, &length, kind, batch);
}

int cufftPlan2d(int *number, int x, int y, int kind) {
    return create_plan(number, 2, (int[]){x, y}, kind, 1);
}

int cufftPlan3d(int *number, int x, int y, int z, int kind) {
    return create_plan(number, 3, (int[]){x, y, z}, kind, 1);
}

/* clang-format off */
SUCCEEDS(cufftSetStream) SUCCEEDS(cufftSetWorkArea) SUCCEEDS(cufftXtExec) SUCCEEDS(cufftExecC2C)
SUCCEEDS(cufftExecR2C) SUCCEEDS(cufftExecC2R) SUCCEEDS(cufftExecZ2Z) SUCCEEDS(cufftExecD2Z)
SUCCEEDS(cufftExecZ2D)
