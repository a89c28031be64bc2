/* The simulated driver's virtual memory management. */
#include "sim/driver/blocks.h"
#include "sim/driver/cards.h"
#include "sim/driver/charges.h"
#include "sim/driver/devices.h"
#include "sim/driver/entry.h"
#include "sim/driver/refusals.h"

#include <linux/memfd.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { GRANULARITY = 2 << 20 };

/* Physical memory lasts while a handle or a mapping refers to it. Its handle is its address. */
struct physical {
    size_t bytes;
    int place;
    unsigned references;
    bool exportable, imported;
};

static CUmemGenericAllocationHandle new_handle(struct physical wanted) {
    struct physical *physical = malloc(sizeof *physical);
    *physical = wanted;
    physical->references = 1;
    return (uintptr_t)physical;
}

static void release(struct physical *physical) {
    if (--physical->references)
        return;
    if (!physical->imported)
        cards_give_back(physical->place, physical->bytes);
    free(physical);
}

CUresult cuMemGetAllocationGranularity(size_t *bytes, const CUmemAllocationProp *properties,
                                       CUmemAllocationGranularity_flags option) {
    *bytes = GRANULARITY;
    return CUDA_SUCCESS;
}

CUresult cuMemAddressReserve(CUdeviceptr *address, size_t bytes, size_t alignment,
                             CUdeviceptr wanted, unsigned long long flags) {
    ENTER;
    CUdeviceptr start = reserve_addresses(bytes + GRANULARITY);
    *address = round_up(start, GRANULARITY);
    return start ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult cuMemAddressFree(CUdeviceptr address, size_t bytes) {
    ENTER;
    return munmap((void *)address, bytes) == 0 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuMemCreate(CUmemGenericAllocationHandle *handle, size_t bytes,
                     const CUmemAllocationProp *properties, unsigned long long flags) {
    ENTER;
    struct physical wanted = {.bytes = bytes,
                              .exportable = properties->requestedHandleTypes &
                                            CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR};
    TRY(place_of(properties->location, &wanted.place));
    if (bytes == 0 || bytes % GRANULARITY)
        return CUDA_ERROR_INVALID_VALUE;
    *handle = charge(wanted.place, bytes) ? new_handle(wanted) : 0;
    return *handle ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult cuMemRelease(CUmemGenericAllocationHandle handle) {
    ENTER;
    release((struct physical *)handle);
    return CUDA_SUCCESS;
}

CUresult cuMemRetainAllocationHandle(CUmemGenericAllocationHandle *handle, void *address) {
    ENTER;
    const struct block *mapping = block_overlapping((CUdeviceptr)address, 1);
    if (!mapping || mapping->kind != MAPPED)
        return CUDA_ERROR_INVALID_VALUE;
    mapping->physical->references++;
    *handle = (uintptr_t)mapping->physical;
    return CUDA_SUCCESS;
}

CUresult cuMemMap(CUdeviceptr address, size_t bytes, size_t offset,
                  CUmemGenericAllocationHandle handle, unsigned long long flags) {
    ENTER;
    struct physical *physical = (struct physical *)handle;
    if (offset || bytes != physical->bytes)
        return CUDA_ERROR_NOT_SUPPORTED;
    physical->references++;
    block_add((struct block){.address = address,
                             .bytes = bytes,
                             .kind = MAPPED,
                             .place = physical->place,
                             .physical = physical});
    return CUDA_SUCCESS;
}

CUresult cuMemUnmap(CUdeviceptr address, size_t bytes) {
    ENTER;
    for (size_t done = 0; done < bytes;) {
        struct block *mapping = block_at(address + done);
        if (!mapping || mapping->kind != MAPPED)
            return CUDA_ERROR_INVALID_VALUE;
        done += mapping->bytes;
        release(mapping->physical);
        block_remove(mapping);
    }
    return CUDA_SUCCESS;
}

CUresult cuMemSetAccess(CUdeviceptr address, size_t bytes, const CUmemAccessDesc *access,
                        size_t count) {
    ENTER;
    return residency_error();
}

/* The descriptor only describes the memory. Unlike a real one, it does not keep it alive. */
CUresult cuMemExportToShareableHandle(void *shared, CUmemGenericAllocationHandle handle,
                                      CUmemAllocationHandleType type, unsigned long long flags) {
    ENTER;
    const struct physical *physical = (struct physical *)handle;
    if (type != CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR)
        return CUDA_ERROR_NOT_SUPPORTED;
    if (!physical->exportable)
        return CUDA_ERROR_INVALID_VALUE;
    int fd = (int)syscall(SYS_memfd_create, "simgpu", MFD_CLOEXEC); /* glibc 2.17 has no wrapper */
    if (fd < 0)
        return CUDA_ERROR_OPERATING_SYSTEM;
    if (write(fd, physical, sizeof *physical) != sizeof *physical) {
        close(fd);
        return CUDA_ERROR_OPERATING_SYSTEM;
    }
    *(int *)shared = fd;
    return CUDA_SUCCESS;
}

CUresult cuMemImportFromShareableHandle(CUmemGenericAllocationHandle *handle, void *shared,
                                        CUmemAllocationHandleType type) {
    ENTER;
    struct physical wanted;
    if (type != CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR)
        return CUDA_ERROR_NOT_SUPPORTED;
    if (pread((int)(intptr_t)shared, &wanted, sizeof wanted, 0) != sizeof wanted)
        return CUDA_ERROR_INVALID_VALUE;
    wanted.imported = true;
    *handle = new_handle(wanted);
    return CUDA_SUCCESS;
}
