/* Seeded random allocations and frees on several threads. It ends without freeing, and prints the
 * simulated driver's own count: pinned, then each device. */
#include "sim/simgpu.h"

#include <cuda.h>
#include <err.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

enum { THREADS = 4, DEVICES = 2, SLOTS = 24, STEPS = 1500, PIECE = 2 << 20 };

enum kind { PLAIN, PINNED, MAPPED, MAPPED_AND_HELD, MAPPED_TWICE, UNMAPPED, KIND_COUNT };

struct slot {
    bool full;
    enum kind kind;
    CUdeviceptr address;
    size_t bytes;
    CUmemGenericAllocationHandle handle;
};

static void must(CUresult status) {
    if (status)
        errx(EXIT_FAILURE, "driver error %d", status);
}

static CUresult create(struct slot *slot, int place) {
    CUmemAllocationProp properties = {.type = CU_MEM_ALLOCATION_TYPE_PINNED};
    properties.location.type =
        place == SIMGPU_HOST ? CU_MEM_LOCATION_TYPE_HOST_NUMA : CU_MEM_LOCATION_TYPE_DEVICE;
    properties.location.id = place == SIMGPU_HOST ? 0 : place;
    CUresult status = cuMemCreate(&slot->handle, slot->bytes, &properties, 0);
    if (status || slot->kind == UNMAPPED)
        return status;
    must(cuMemAddressReserve(&slot->address, 2 * slot->bytes, 0, 0, 0));
    must(cuMemMap(slot->address, slot->bytes, 0, slot->handle, 0));
    if (slot->kind == MAPPED_TWICE)
        must(cuMemMap(slot->address + slot->bytes, slot->bytes, 0, slot->handle, 0));
    if (slot->kind != MAPPED_AND_HELD)
        must(cuMemRelease(slot->handle));
    return CUDA_SUCCESS;
}

static CUresult fill(struct slot *slot, unsigned *seed) {
    slot->kind = (enum kind)(rand_r(seed) % KIND_COUNT);
    slot->bytes = (size_t)(1 + rand_r(seed) % 32) * PIECE;
    if (slot->kind == PLAIN)
        return cuMemAlloc(&slot->address, slot->bytes - (size_t)rand_r(seed) % 1000);
    if (slot->kind == PINNED)
        return cuMemHostAlloc((void **)&slot->address, slot->bytes, 0);
    return create(slot, rand_r(seed) % (DEVICES + 1) - 1);
}

static void empty(struct slot *slot) {
    if (slot->kind == PLAIN) {
        must(cuMemFree(slot->address));
    } else if (slot->kind == PINNED) {
        must(cuMemFreeHost((void *)slot->address));
    } else if (slot->kind == UNMAPPED) {
        must(cuMemRelease(slot->handle));
    } else {
        /* As NCCL does it. */
        must(cuMemRetainAllocationHandle(&slot->handle, (void *)(slot->address + 1)));
        if (slot->kind == MAPPED_AND_HELD)
            must(cuMemRelease(slot->handle));
        must(cuMemUnmap(slot->address, slot->bytes * (slot->kind == MAPPED_TWICE ? 2 : 1)));
        must(cuMemRelease(slot->handle));
        must(cuMemAddressFree(slot->address, 2 * slot->bytes));
    }
}

static void *work(void *first_seed) {
    unsigned seed = (unsigned)(uintptr_t)first_seed;
    struct slot slots[SLOTS] = {0};
    for (int step = 0; step < STEPS; step++) {
        CUcontext context = NULL;
        must(cuDevicePrimaryCtxRetain(&context, rand_r(&seed) % DEVICES));
        must(cuCtxSetCurrent(context));
        struct slot *slot = &slots[rand_r(&seed) % SLOTS];
        if (slot->full)
            empty(slot);
        slot->full = !slot->full && fill(slot, &seed) == CUDA_SUCCESS;
    }
    return NULL;
}

int main(int count, char **arguments) {
    uintptr_t seed = strtoul(arguments[1], NULL, 10);
    pthread_t threads[THREADS];
    must(cuInit(0));
    for (int device = 0; device < DEVICES; device++)
        must(cuDevicePrimaryCtxRetain(&(CUcontext){NULL}, device));
    for (uintptr_t i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, work, (void *)(seed * THREADS + i));
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    for (int place = SIMGPU_HOST; place < DEVICES; place++)
        printf("%" PRIu64 "\n", simgpu_bytes_held(place));
    return EXIT_SUCCESS;
}
