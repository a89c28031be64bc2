/* A stand-in for the CUDA runtime, preloaded over NVIDIA's, which needs
 * private tables from a real driver. It finds the driver the same way: dlopen, dlsym, resolver. */
#include "sim/runtime/runtime.h"

#include <dlfcn.h>
#include <err.h>
#include <pthread.h>
#include <stdlib.h>

enum { MAX_DEVICES = 16 };

static PFN_cuGetProcAddress_v12000 resolver;
static __thread int device;
static __thread CUresult last_error;

static void find_resolver(void) {
    void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    PFN_cuGetProcAddress_v12000 first = driver ? dlsym(driver, "cuGetProcAddress_v2") : NULL;
    if (!first)
        errx(EXIT_FAILURE, "stand-in runtime: %s", dlerror());
    first("cuGetProcAddress", (void **)&resolver, 12000, 0, NULL);
    resolver = resolver ?: first; /* SIMGPU_VERSION may be older */
}

void *resolve(const char *name, int version) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_resolver);
    void *function = NULL;
    resolver(name, &function, version, 0, NULL);
    return function;
}

size_t copy_limit(void) {
    static size_t *(*_Atomic limit_of_thread)(void);
    if (!limit_of_thread)
        limit_of_thread = resolve("simgpu_copy_limit", 0);
    return *limit_of_thread();
}

CUresult remembered(CUresult status) {
    if (status)
        last_error = status;
    return status;
}

/* Like NVIDIA's runtime, this tries once. */
CUresult start_driver(void) {
    static _Atomic int status = -1;
    if (status < 0)
        status = (int)DRIVER(cuInit, 2000)(0);
    return (CUresult)status;
}

/* Like NVIDIA's runtime, this retains each primary context once. */
static CUresult enter_context_of(int ordinal) {
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    static _Atomic(CUcontext) contexts[MAX_DEVICES];
    if (ordinal < 0 || ordinal >= MAX_DEVICES)
        return CUDA_ERROR_INVALID_DEVICE;
    CUresult status = CUDA_SUCCESS;
    if (!contexts[ordinal]) {
        pthread_mutex_lock(&mutex);
        CUcontext context = contexts[ordinal];
        if (!context)
            status = DRIVER(cuDevicePrimaryCtxRetain, 7000)(&context, ordinal);
        contexts[ordinal] = context;
        pthread_mutex_unlock(&mutex);
    }
    return status ?: DRIVER(cuCtxSetCurrent, 4000)(contexts[ordinal]);
}

CUresult enter_context(void) { return enter_context_of(device); }

CUresult cudaPeekAtLastError(void) { return last_error; }

CUresult cudaGetLastError(void) {
    CUresult error = last_error;
    last_error = CUDA_SUCCESS;
    return error;
}

const char *cudaGetErrorString(CUresult error) {
    const char *text = NULL;
    DRIVER(cuGetErrorString, 6000)(error, &text);
    return text;
}

const char *cudaGetErrorName(CUresult error) {
    switch (error) {
    case CUDA_SUCCESS:
        return "cudaSuccess";
    case CUDA_ERROR_INVALID_VALUE:
        return "cudaErrorInvalidValue";
    case CUDA_ERROR_OUT_OF_MEMORY:
        return "cudaErrorMemoryAllocation";
    case CUDA_ERROR_NO_DEVICE:
        return "cudaErrorNoDevice";
    case CUDA_ERROR_INVALID_DEVICE:
        return "cudaErrorInvalidDevice";
    case CUDA_ERROR_NOT_READY:
        return "cudaErrorNotReady";
    case CUDA_ERROR_ILLEGAL_ADDRESS:
        return "cudaErrorIllegalAddress";
    case CUDA_ERROR_ASSERT:
        return "cudaErrorAssert";
    case CUDA_ERROR_NOT_SUPPORTED:
        return "cudaErrorNotSupported";
    default:
        return "cudaErrorUnknown";
    }
}

CUresult cudaGetDevice(int *ordinal) {
    *ordinal = device;
    return CUDA_SUCCESS;
}

CUresult cudaSetDevice(int ordinal) {
    CUresult status = enter_context_of(ordinal);
    if (status == CUDA_SUCCESS)
        device = ordinal;
    return remembered(status);
}
