/* The simulated driver's memory: address space that costs nothing until it is touched. */
#include "cards.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <uthash.h>

enum { GRANULARITY = 2 << 20 };

/* Physical memory lasts while a handle or a mapping refers to it. Its handle is its address. */
struct physical {
    int place;
    size_t bytes;
    unsigned references;
};

struct mapping {
    CUdeviceptr address;
    struct physical *physical;
    bool is_vmm;
    UT_hash_handle hh;
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct mapping *mappings;

static void unlock(pthread_mutex_t **held) { pthread_mutex_unlock(*held); }
#define LOCKED                                                                                     \
    __attribute__((cleanup(unlock), unused)) pthread_mutex_t *held =                               \
        (pthread_mutex_lock(&mutex), &mutex)

static CUdeviceptr reserve(size_t bytes) {
    void *address = mmap(NULL, bytes, PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return address == MAP_FAILED ? 0 : (CUdeviceptr)address;
}

static struct physical *create(int place, size_t bytes) {
    if (!cards_take(place, bytes))
        return NULL;
    struct physical *physical = malloc(sizeof *physical);
    *physical = (struct physical){place, bytes, 1};
    return physical;
}

static void release(struct physical *physical) {
    if (--physical->references)
        return;
    cards_give_back(physical->place, physical->bytes);
    free(physical);
}

static void map(CUdeviceptr address, struct physical *physical, bool is_vmm) {
    struct mapping *mapping = malloc(sizeof *mapping);
    *mapping = (struct mapping){.address = address, .physical = physical, .is_vmm = is_vmm};
    HASH_ADD(hh, mappings, address, sizeof address, mapping);
}

/* Returns the mapping's size, or 0 if none of this kind begins at `address`. */
static size_t unmap(CUdeviceptr address, bool is_vmm) {
    struct mapping *mapping = NULL;
    HASH_FIND(hh, mappings, &address, sizeof address, mapping);
    if (!mapping || mapping->is_vmm != is_vmm)
        return 0;
    size_t bytes = mapping->physical->bytes;
    HASH_DEL(mappings, mapping);
    release(mapping->physical);
    free(mapping);
    return bytes;
}

static CUresult allocate(int place, CUdeviceptr *address, size_t bytes) {
    if (current_card() < 0)
        return CUDA_ERROR_INVALID_CONTEXT;
    if (!address || bytes == 0)
        return CUDA_ERROR_INVALID_VALUE;
    LOCKED;
    struct physical *physical = create(place, bytes);
    if (!physical)
        return CUDA_ERROR_OUT_OF_MEMORY;
    *address = reserve(bytes);
    map(*address, physical, false);
    return CUDA_SUCCESS;
}

static CUresult deallocate(CUdeviceptr address) {
    LOCKED;
    size_t bytes = unmap(address, false);
    if (bytes)
        munmap((void *)address, bytes);
    return bytes || !address ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuMemAlloc_v2(CUdeviceptr *address, size_t bytes) {
    FAIL_IF_ASKED();
    return allocate(current_card(), address, bytes);
}

CUresult cuMemFree_v2(CUdeviceptr address) {
    FAIL_IF_ASKED();
    return deallocate(address);
}

CUresult cuMemHostAlloc(void **address, size_t bytes, unsigned flags) {
    FAIL_IF_ASKED();
    return allocate(SIMGPU_HOST, (CUdeviceptr *)address, bytes);
}

CUresult cuMemAllocHost_v2(void **address, size_t bytes) {
    FAIL_IF_ASKED();
    return allocate(SIMGPU_HOST, (CUdeviceptr *)address, bytes);
}

CUresult cuMemFreeHost(void *address) {
    FAIL_IF_ASKED();
    return deallocate((CUdeviceptr)address);
}

CUresult cuMemGetAllocationGranularity(size_t *bytes, const CUmemAllocationProp *properties,
                                       CUmemAllocationGranularity_flags option) {
    *bytes = GRANULARITY;
    return CUDA_SUCCESS;
}

CUresult cuMemAddressReserve(CUdeviceptr *address, size_t bytes, size_t alignment,
                             CUdeviceptr wanted, unsigned long long flags) {
    FAIL_IF_ASKED();
    CUdeviceptr start = reserve(bytes + GRANULARITY);
    *address = (start + GRANULARITY - 1) / GRANULARITY * GRANULARITY;
    return start ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult cuMemAddressFree(CUdeviceptr address, size_t bytes) {
    FAIL_IF_ASKED();
    return munmap((void *)address, bytes) == 0 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuMemCreate(CUmemGenericAllocationHandle *handle, size_t bytes,
                     const CUmemAllocationProp *properties, unsigned long long flags) {
    FAIL_IF_ASKED();
    bool on_device = properties->location.type == CU_MEM_LOCATION_TYPE_DEVICE;
    if (bytes == 0 || bytes % GRANULARITY ||
        (on_device && properties->location.id >= cards_count()))
        return CUDA_ERROR_INVALID_VALUE;
    struct physical *physical = create(on_device ? properties->location.id : SIMGPU_HOST, bytes);
    *handle = (uintptr_t)physical;
    return physical ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult cuMemRelease(CUmemGenericAllocationHandle handle) {
    FAIL_IF_ASKED();
    LOCKED;
    release((struct physical *)handle);
    return CUDA_SUCCESS;
}

CUresult cuMemRetainAllocationHandle(CUmemGenericAllocationHandle *handle, void *address) {
    LOCKED;
    for (struct mapping *mapping = mappings; mapping; mapping = mapping->hh.next)
        if (mapping->is_vmm && (CUdeviceptr)address - mapping->address < mapping->physical->bytes) {
            mapping->physical->references++;
            *handle = (uintptr_t)mapping->physical;
            return CUDA_SUCCESS;
        }
    return CUDA_ERROR_INVALID_VALUE;
}

CUresult cuMemMap(CUdeviceptr address, size_t bytes, size_t offset,
                  CUmemGenericAllocationHandle handle, unsigned long long flags) {
    FAIL_IF_ASKED();
    LOCKED;
    struct physical *physical = (struct physical *)handle;
    if (offset || bytes != physical->bytes)
        return CUDA_ERROR_NOT_SUPPORTED;
    physical->references++;
    map(address, physical, true);
    return CUDA_SUCCESS;
}

CUresult cuMemUnmap(CUdeviceptr address, size_t bytes) {
    FAIL_IF_ASKED();
    LOCKED;
    for (size_t done = 0, piece = 0; done < bytes; done += piece) {
        piece = unmap(address + done, true);
        if (!piece)
            return CUDA_ERROR_INVALID_VALUE;
    }
    return CUDA_SUCCESS;
}

CUresult cuMemSetAccess(CUdeviceptr address, size_t bytes, const CUmemAccessDesc *access,
                        size_t count) {
    FAIL_IF_ASKED();
    return CUDA_SUCCESS;
}
