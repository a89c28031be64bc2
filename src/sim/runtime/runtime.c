/* A stand-in for the CUDA runtime's devices and memory, preloaded over NVIDIA's, which needs
 * private tables from a real driver. It finds the driver the same way: dlopen, dlsym, resolver. */
#include "sim/runtime/runtime.h"

#include <dlfcn.h>
#include <err.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_DEVICES = 16 };

#if CUDART_VERSION >= 12000
typedef PFN_cuGetProcAddress_v12000 resolver_function;
#define RESOLVER_SYMBOL "cuGetProcAddress_v2"
#define ASK(resolver, name, function, version) resolver(name, function, version, 0, NULL)
enum { RESOLVER_VERSION = 12000 };
#else
typedef PFN_cuGetProcAddress_v11030 resolver_function;
#define RESOLVER_SYMBOL "cuGetProcAddress"
#define ASK(resolver, name, function, version) resolver(name, function, version, 0)
enum { RESOLVER_VERSION = 11030 };
#endif

static resolver_function resolver;
static __thread int device;
static __thread cudaError_t last_error;

static void find_resolver(void) {
    void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    resolver_function first = driver ? dlsym(driver, RESOLVER_SYMBOL) : NULL;
    if (!first)
        errx(EXIT_FAILURE, "stand-in runtime: %s", dlerror());
    ASK(first, "cuGetProcAddress", (void **)&resolver, RESOLVER_VERSION);
    resolver = resolver ?: first; /* SIMGPU_VERSION may be older */
}

void *resolve(const char *name, int version) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_resolver);
    void *function = NULL;
    ASK(resolver, name, &function, version);
    return function;
}

/* The codes that the simulated driver returns have the same numbers in the runtime. */
cudaError_t remembered(CUresult status) {
    if (status)
        last_error = (cudaError_t)status;
    return (cudaError_t)status;
}

/* Like NVIDIA's runtime, this tries once. */
static CUresult start_driver(void) {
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

cudaError_t cudaPeekAtLastError(void) { return last_error; }

cudaError_t cudaGetLastError(void) {
    cudaError_t error = last_error;
    last_error = cudaSuccess;
    return error;
}

const char *cudaGetErrorString(cudaError_t error) {
    const char *text = NULL;
    DRIVER(cuGetErrorString, 6000)((CUresult)error, &text);
    return text;
}

cudaError_t cudaDriverGetVersion(int *version) {
    return remembered(DRIVER(cuDriverGetVersion, 2020)(version));
}

#if CUDART_VERSION >= 12000
cudaError_t cudaGetDriverEntryPointByVersion(const char *name, void **function, unsigned version,
                                             unsigned long long flags,
                                             enum cudaDriverEntryPointQueryResult *found) {
    *function = resolve(name, (int)version);
    if (found)
        *found = *function ? cudaDriverEntryPointSuccess : cudaDriverEntryPointSymbolNotFound;
    return cudaSuccess;
}
#endif

#if CUDART_VERSION < 12000
cudaError_t cudaGetDriverEntryPoint(const char *name, void **function, unsigned long long flags) {
    *function = resolve(name, CUDART_VERSION);
    return cudaSuccess;
}
#elif CUDART_VERSION < 13000
cudaError_t cudaGetDriverEntryPoint(const char *name, void **function, unsigned long long flags,
                                    enum cudaDriverEntryPointQueryResult *found) {
    return cudaGetDriverEntryPointByVersion(name, function, CUDART_VERSION, flags, found);
}
#endif

cudaError_t cudaGetDeviceCount(int *count) {
    return remembered(start_driver() ?: DRIVER(cuDeviceGetCount, 2000)(count));
}

cudaError_t cudaGetDevice(int *ordinal) {
    *ordinal = device;
    return cudaSuccess;
}

cudaError_t cudaSetDevice(int ordinal) {
    CUresult status = enter_context_of(ordinal);
    if (status == CUDA_SUCCESS)
        device = ordinal;
    return remembered(status);
}

cudaError_t cudaDeviceGetAttribute(int *value, enum cudaDeviceAttr attribute, int ordinal) {
    return remembered(
        DRIVER(cuDeviceGetAttribute, 2000)(value, (CUdevice_attribute)attribute, ordinal));
}

/* PyTorch calls this for an OOM's message even during a capture. The simulated driver forbids that
 * only to keep the recorder careful, so the runtime excuses itself. */
cudaError_t cudaMemGetInfo(size_t *free_bytes, size_t *total) {
    enum cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed;
    cudaThreadExchangeStreamCaptureMode(&mode);
    cudaError_t error = IN_CONTEXT(DRIVER(cuMemGetInfo, 3020)(free_bytes, total));
    cudaThreadExchangeStreamCaptureMode(&mode);
    return error;
}

cudaError_t cudaMalloc(void **address, size_t bytes) {
    return IN_CONTEXT(DRIVER(cuMemAlloc, 3020)((CUdeviceptr *)address, bytes));
}

cudaError_t cudaFree(void *address) {
    return IN_CONTEXT(DRIVER(cuMemFree, 3020)((CUdeviceptr)address));
}

cudaError_t cudaHostAlloc(void **address, size_t bytes, unsigned flags) {
    return IN_CONTEXT(DRIVER(cuMemHostAlloc, 2020)(address, bytes, flags));
}

cudaError_t cudaMallocHost(void **address, size_t bytes) {
    return IN_CONTEXT(DRIVER(cuMemHostAlloc, 2020)(address, bytes, 0));
}

cudaError_t cudaFreeHost(void *address) { return IN_CONTEXT(DRIVER(cuMemFreeHost, 2000)(address)); }

cudaError_t cudaMallocManaged(void **address, size_t bytes, unsigned flags) {
    return IN_CONTEXT(DRIVER(cuMemAllocManaged, 6000)((CUdeviceptr *)address, bytes, flags));
}

cudaError_t cudaHostRegister(void *address, size_t bytes, unsigned flags) {
    return IN_CONTEXT(DRIVER(cuMemHostRegister, 6050)(address, bytes, flags));
}

cudaError_t cudaHostUnregister(void *address) {
    return IN_CONTEXT(DRIVER(cuMemHostUnregister, 4000)(address));
}

cudaError_t cudaFuncGetAttributes(struct cudaFuncAttributes *attributes, const void *kernel) {
    *attributes = (struct cudaFuncAttributes){
        .maxThreadsPerBlock = 1024, .numRegs = 32, .ptxVersion = 86, .binaryVersion = 86};
    return cudaSuccess;
}
