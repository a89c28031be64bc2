#include "sim/driver/model.h"

#include <err.h>
#include <pthread.h>
#include <stdlib.h>

enum { KIB = 1 << 10, MIB = 1 << 20 };

/* These have no names in the headers of CUDA 12.0. */
enum { IPC_EVENT_SUPPORTED = 125, TENSOR_MAP_ACCESS_SUPPORTED = 127, ATTRIBUTE_COUNT = 256 };

/* The limits of one multiprocessor, as CUDA's programming guide gives them. The L2 cache varies
 * within a generation, and is that of its best-known card. */
static const struct generation {
    int capability, threads, blocks, shared_kib, l2_mib;
} generations[] = {
    {50, 2048, 32, 64, 2},     {61, 2048, 32, 96, 3},    {70, 2048, 32, 96, 6},
    {75, 1024, 16, 64, 4},     {80, 2048, 32, 164, 40},  {86, 1536, 16, 100, 6},
    {87, 1536, 16, 164, 4},    {89, 1536, 24, 100, 72},  {90, 2048, 32, 228, 50},
    {100, 2048, 32, 228, 126}, {110, 1536, 24, 228, 32}, {120, 1536, 24, 100, 96},
};

#define OF(name) [CU_DEVICE_ATTRIBUTE_##name]
static int attributes[ATTRIBUTE_COUNT] = {
    OF(WARP_SIZE) = 32,
    OF(MAX_THREADS_PER_BLOCK) = 1024,
    OF(MAX_BLOCK_DIM_X) = 1024,
    OF(MAX_BLOCK_DIM_Y) = 1024,
    OF(MAX_BLOCK_DIM_Z) = 64,
    OF(MAX_GRID_DIM_X) = INT32_MAX,
    OF(MAX_GRID_DIM_Y) = 65535,
    OF(MAX_GRID_DIM_Z) = 65535,
    OF(MAX_SHARED_MEMORY_PER_BLOCK) = 48 * KIB,
    OF(MAX_REGISTERS_PER_BLOCK) = 64 * KIB,
    OF(MAX_REGISTERS_PER_MULTIPROCESSOR) = 64 * KIB,
    OF(TOTAL_CONSTANT_MEMORY) = 64 * KIB,
    OF(MAX_PITCH) = INT32_MAX,
    OF(TEXTURE_ALIGNMENT) = 512,
    OF(TEXTURE_PITCH_ALIGNMENT) = 32,
    OF(SURFACE_ALIGNMENT) = 512,
    /* Speeds are an A10G's on every card. They only weigh one kernel against another. */
    OF(CLOCK_RATE) = 1710000,
    OF(MEMORY_CLOCK_RATE) = 6251000,
    OF(GLOBAL_MEMORY_BUS_WIDTH) = 384,
    OF(SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO) = 32,
    OF(ASYNC_ENGINE_COUNT) = 2,
    OF(GPU_OVERLAP) = 1,
    OF(CONCURRENT_KERNELS) = 1,
    OF(CAN_MAP_HOST_MEMORY) = 1,
    OF(UNIFIED_ADDRESSING) = 1,
    OF(STREAM_PRIORITIES_SUPPORTED) = 1,
    OF(GLOBAL_L1_CACHE_SUPPORTED) = 1,
    OF(LOCAL_L1_CACHE_SUPPORTED) = 1,
    OF(MANAGED_MEMORY) = 1,
    OF(CONCURRENT_MANAGED_ACCESS) = 1,
    OF(COMPUTE_PREEMPTION_SUPPORTED) = 1,
    OF(CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM) = 1,
    OF(COOPERATIVE_LAUNCH) = 1,
    OF(HOST_REGISTER_SUPPORTED) = 1,
    OF(VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED) = 1,
    OF(HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED) = 1,
    OF(MEMORY_POOLS_SUPPORTED) = 1,
    [IPC_EVENT_SUPPORTED] = 1,
};

/* Ten times the major number plus the minor one. */
static int chosen_capability(void) {
    const char *text = getenv("SIMGPU_CAPABILITY") ?: "8.6";
    char *rest = NULL;
    long major = strtol(text, &rest, 10), minor = *rest == '.' ? strtol(rest + 1, &rest, 10) : 0;
    if (*rest || major < 5 || major > 20 || minor < 0 || minor > 9)
        errx(EXIT_FAILURE, "simulated GPU: SIMGPU_CAPABILITY is '%s', not one such as 7.5", text);
    return (int)(10 * major + minor);
}

static int chosen_multiprocessors(void) {
    const char *text = getenv("SIMGPU_SMS") ?: "80";
    char *rest = NULL;
    long count = strtol(text, &rest, 10);
    if (*rest || count < 1 || count > 4096)
        errx(EXIT_FAILURE, "simulated GPU: SIMGPU_SMS is '%s', not a count such as 80", text);
    return (int)count;
}

static const struct generation *generation_of(int capability) {
    size_t i = sizeof generations / sizeof *generations - 1;
    while (generations[i].capability > capability)
        i--;
    return &generations[i];
}

#define SET(name, value) attributes OF(name) = (value)
static void read_settings(void) {
    int capability = chosen_capability();
    const struct generation *generation = generation_of(capability);
    int shared = generation->shared_kib * KIB, kept_by_driver = capability >= 80 ? KIB : 0;
    SET(COMPUTE_CAPABILITY_MAJOR, capability / 10);
    SET(COMPUTE_CAPABILITY_MINOR, capability % 10);
    SET(MULTIPROCESSOR_COUNT, chosen_multiprocessors());
    SET(MAX_THREADS_PER_MULTIPROCESSOR, generation->threads);
    SET(MAX_BLOCKS_PER_MULTIPROCESSOR, generation->blocks);
    SET(MAX_SHARED_MEMORY_PER_MULTIPROCESSOR, shared);
    SET(RESERVED_SHARED_MEMORY_PER_BLOCK, kept_by_driver);
    SET(MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, capability >= 70 ? shared - kept_by_driver : 48 * KIB);
    SET(L2_CACHE_SIZE, generation->l2_mib * MIB);
    SET(CLUSTER_LAUNCH, capability >= 90);
    attributes[TENSOR_MAP_ACCESS_SUPPORTED] = capability >= 90;
}

const char *model_name(void) { return getenv("SIMGPU_NAME") ?: "Simulated GPU"; }

int model_attribute(CUdevice_attribute attribute) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_settings);
    return (unsigned)attribute < ATTRIBUTE_COUNT ? attributes[attribute] : 0;
}
