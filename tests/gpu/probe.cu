// Asks a real driver what the simulated one cannot answer. Built with the static runtime.
// It prints "name value" lines; each allocation has a size of its own, to be found in the trace.
#include <cuda.h>
#include <cudaTypedefs.h>
#include <cuda_runtime.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <dlfcn.h>
#include <unistd.h>

constexpr size_t MIB = 1 << 20;

__global__ void store(int *address) { *address = 1; }

template <typename Function> static Function driver(const char *name) {
    void *function = nullptr;
    cudaGetDriverEntryPointByVersion(name, &function, 12000, cudaEnableDefault, nullptr);
    return reinterpret_cast<Function>(function);
}

static void print_free_memory_status(const char *name) {
    size_t free_bytes = 0, total = 0;
    printf("%s %d\n", name, driver<PFN_cuMemGetInfo_v3020>("cuMemGetInfo")(&free_bytes, &total));
}

static void pointers() {
    Dl_info module = {};
    dladdr(driver<void *>("cuMemCreate"), &module);
    printf("entry_point_module %s\n", module.dli_fname);
    void *exported = dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuMemAlloc_v2");
    printf("resolver_equals_dlsym %d\n", driver<void *>("cuMemAlloc") == exported);
}

static void allocations() {
    void *address = nullptr;
    cudaMalloc(&address, 11 * MIB);
    cudaMallocHost(&address, 12 * MIB);
    cudaHostAlloc(&address, 13 * MIB, cudaHostAllocDefault);
    cudaHostRegister(aligned_alloc(4096, 14 * MIB), 14 * MIB, cudaHostRegisterDefault);
    cudaMallocAsync(&address, 15 * MIB, nullptr);
    printf("status %d\n", cudaDeviceSynchronize());
}

static void capture() {
    cudaStream_t stream = nullptr;
    cudaGraph_t graph = nullptr;
    cudaStreamCreate(&stream);
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
    print_free_memory_status("query_status");
    // Refused, so that a recorder samples free memory in the middle of the capture.
    cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed;
    void *address = nullptr;
    cudaThreadExchangeStreamCaptureMode(&mode);
    cudaMalloc(&address, size_t{1} << 42);
    cudaThreadExchangeStreamCaptureMode(&mode);
    printf("end_capture_status %d\n", cudaStreamEndCapture(stream, &graph));
}

static void sticky() {
    auto query = driver<PFN_cuMemGetInfo_v3020>("cuMemGetInfo");
    size_t free_bytes = 0, total = 0;
    store<<<1, 1>>>(nullptr);
    printf("synchronize_status %d\n", cudaDeviceSynchronize());
    printf("query_status %d\n", query(&free_bytes, &total));
}

static void reset() {
    void *device = nullptr, *pinned = nullptr;
    cudaMalloc(&device, 11 * MIB);
    cudaHostAlloc(&pinned, 13 * MIB, cudaHostAllocDefault);
    cudaDeviceReset();
    cudaFree(nullptr);
    cudaPointerAttributes attributes = {};
    cudaPointerGetAttributes(&attributes, device);
    printf("device_survives %d\n", attributes.type == cudaMemoryTypeDevice);
    cudaPointerGetAttributes(&attributes, pinned);
    printf("pinned_survives %d\n", attributes.type == cudaMemoryTypeHost);
}

static void exhaust() {
    void *address = nullptr;
    while (cudaMalloc(&address, 512 * MIB) == cudaSuccess) {
    }
    exit(EXIT_FAILURE);
}

int main(int count, char **arguments) {
    const struct {
        const char *name;
        void (*run)();
    } probes[] = {{"pointers", pointers}, {"allocations", allocations},
                  {"capture", capture},   {"sticky", sticky},
                  {"reset", reset},       {"exhaust", exhaust}};
    setvbuf(stdout, nullptr, _IONBF, 0);
    cudaError_t started = cudaFree(nullptr);
    if (started != cudaSuccess) {
        fprintf(stderr, "CUDA did not start: %s\n", cudaGetErrorString(started));
        return 2;
    }
    for (const auto &probe : probes)
        if (count == 2 && strcmp(probe.name, arguments[1]) == 0) {
            probe.run();
            _exit(EXIT_SUCCESS); // before the runtime frees anything
        }
    return 2;
}
