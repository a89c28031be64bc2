/* The stand-in runtime's cudaDeviceProp. CUDA 13 dropped fields from its middle, and programs built
 * for any CUDA call one library, so the structure is described by a table. */
#include "sim/runtime/runtime.h"

#include <string.h>

struct head {
    char name[256];
    CUuuid uuid;
    char luid[8];
    unsigned luid_mask;
    size_t total_bytes;
};

struct field {
    CUdevice_attribute attribute; /* 0 for a field that stays 0 */
    unsigned width, count;
    int first_cuda, last_cuda;
};

#define FIELD(name, type, first, last)                                                             \
    { CU_DEVICE_ATTRIBUTE_##name, sizeof(type), 1, first, last }
#define INT(name) FIELD(name, int, 11, 13)
#define SIZE(name) FIELD(name, size_t, 11, 13)
#define DROPPED(name) FIELD(name, int, 11, 12)
#define ADDED(name) FIELD(name, int, 12, 13)
#define ZEROS(count, first, last)                                                                  \
    { 0, sizeof(int), count, first, last }

/* What follows the head, in order. */
static const struct field fields[] = {
    SIZE(MAX_SHARED_MEMORY_PER_BLOCK),
    INT(MAX_REGISTERS_PER_BLOCK),
    INT(WARP_SIZE),
    SIZE(MAX_PITCH),
    INT(MAX_THREADS_PER_BLOCK),
    INT(MAX_BLOCK_DIM_X),
    INT(MAX_BLOCK_DIM_Y),
    INT(MAX_BLOCK_DIM_Z),
    INT(MAX_GRID_DIM_X),
    INT(MAX_GRID_DIM_Y),
    INT(MAX_GRID_DIM_Z),
    DROPPED(CLOCK_RATE),
    SIZE(TOTAL_CONSTANT_MEMORY),
    INT(COMPUTE_CAPABILITY_MAJOR),
    INT(COMPUTE_CAPABILITY_MINOR),
    SIZE(TEXTURE_ALIGNMENT),
    SIZE(TEXTURE_PITCH_ALIGNMENT),
    DROPPED(GPU_OVERLAP),
    INT(MULTIPROCESSOR_COUNT),
    DROPPED(KERNEL_EXEC_TIMEOUT),
    INT(INTEGRATED),
    INT(CAN_MAP_HOST_MEMORY),
    DROPPED(COMPUTE_MODE),
    DROPPED(MAXIMUM_TEXTURE1D_LINEAR_WIDTH),
    ZEROS(39, 11, 13), /* the other limits of textures and surfaces */
    SIZE(SURFACE_ALIGNMENT),
    INT(CONCURRENT_KERNELS),
    INT(ECC_ENABLED),
    INT(PCI_BUS_ID),
    INT(PCI_DEVICE_ID),
    INT(PCI_DOMAIN_ID),
    INT(TCC_DRIVER),
    INT(ASYNC_ENGINE_COUNT),
    INT(UNIFIED_ADDRESSING),
    DROPPED(MEMORY_CLOCK_RATE),
    INT(GLOBAL_MEMORY_BUS_WIDTH),
    INT(L2_CACHE_SIZE),
    INT(MAX_PERSISTING_L2_CACHE_SIZE),
    INT(MAX_THREADS_PER_MULTIPROCESSOR),
    INT(STREAM_PRIORITIES_SUPPORTED),
    INT(GLOBAL_L1_CACHE_SUPPORTED),
    INT(LOCAL_L1_CACHE_SUPPORTED),
    SIZE(MAX_SHARED_MEMORY_PER_MULTIPROCESSOR),
    INT(MAX_REGISTERS_PER_MULTIPROCESSOR),
    INT(MANAGED_MEMORY),
    INT(MULTI_GPU_BOARD),
    INT(MULTI_GPU_BOARD_GROUP_ID),
    INT(HOST_NATIVE_ATOMIC_SUPPORTED),
    DROPPED(SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO),
    INT(PAGEABLE_MEMORY_ACCESS),
    INT(CONCURRENT_MANAGED_ACCESS),
    INT(COMPUTE_PREEMPTION_SUPPORTED),
    INT(CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM),
    INT(COOPERATIVE_LAUNCH),
    DROPPED(COOPERATIVE_MULTI_DEVICE_LAUNCH),
    SIZE(MAX_SHARED_MEMORY_PER_BLOCK_OPTIN),
    INT(PAGEABLE_MEMORY_ACCESS_USES_HOST_PAGE_TABLES),
    INT(DIRECT_MANAGED_MEM_ACCESS_FROM_HOST),
    INT(MAX_BLOCKS_PER_MULTIPROCESSOR),
    INT(MAX_ACCESS_POLICY_WINDOW_SIZE),
    SIZE(RESERVED_SHARED_MEMORY_PER_BLOCK),
    ADDED(HOST_REGISTER_SUPPORTED),
    ZEROS(3, 12, 13), /* sparse arrays, read-only registration and semaphores */
    ADDED(MEMORY_POOLS_SUPPORTED),
    ZEROS(5, 12, 13), /* RDMA, shared pools and deferred arrays */
    ADDED(IPC_EVENT_SUPPORTED),
    ADDED(CLUSTER_LAUNCH),
    ZEROS(64, 12, 13), /* NUMA and the like, and reserved fields */
};

static CUresult describe(void *properties, int ordinal, int cuda) {
    struct head head = {0};
    CUresult status = DRIVER(cuDeviceTotalMem, 3020)(&head.total_bytes, ordinal)
                          ?: DRIVER(cuDeviceGetName, 2000)(head.name, sizeof head.name, ordinal)
                             ?: DRIVER(cuDeviceGetUuid, 9020)(&head.uuid, ordinal);
    if (status)
        return remembered(status);
    memcpy(properties, &head, sizeof head);
    size_t offset = sizeof head;
    for (const struct field *field = fields; field < fields + sizeof fields / sizeof *fields;
         field++) {
        if (cuda < field->first_cuda || cuda > field->last_cuda)
            continue;
        size_t padding = -offset % field->width, bytes = (size_t)field->width * field->count;
        memset((char *)properties + offset, 0, padding + bytes);
        /* The low half of a size_t comes first. */
        int *value = (int *)((char *)properties + offset + padding);
        if (field->attribute)
            DRIVER(cuDeviceGetAttribute, 2000)(value, field->attribute, ordinal);
        offset += padding + bytes;
    }
    return remembered(CUDA_SUCCESS);
}

CUresult versioned_properties_11(void *properties, int ordinal) {
    return describe(properties, ordinal, 11);
}
VERSIONED(versioned_properties_11, "cudaGetDeviceProperties@libcudart.so.11.0");

/* CUDA 12's header calls _v2, and its library keeps the old name for the old structure. */
ALIAS(versioned_properties_11, versioned_properties_12);
VERSIONED(versioned_properties_12, "cudaGetDeviceProperties@libcudart.so.12");

CUresult cudaGetDeviceProperties_v2(void *properties, int ordinal) {
    return describe(properties, ordinal, 12);
}

CUresult versioned_properties_13(void *properties, int ordinal) {
    return describe(properties, ordinal, 13);
}
VERSIONED(versioned_properties_13, "cudaGetDeviceProperties@@libcudart.so.13");
