/* Seeded random allocations and frees of every kind, on several threads. It ends without freeing,
 * and prints the simulated driver's own count: pinned, each device, then managed. */
#include "sim/driver/cards.h"
#include "sim/driver/variants.h"

#include <err.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum { THREADS = 4, DEVICES = 2, SLOTS = 24, PIECE = 2 << 20, MAX_PIECES = 32 };

static long steps;

/* CUDA 12.0 has no name for it. */
#define HOST_NUMA ((CUmemLocationType)3)

enum kind {
    /* A context owns these. */
    PLAIN,
    PITCHED,
    MANAGED,
    PINNED,
    REGISTERED,
    ARRAY,
    ARRAY_3D,
    MIPMAP,
    LENT,
    /* These outlive it. */
    MAPPED,
    MAPPED_AND_HELD,
    MAPPED_TWICE,
    UNMAPPED,
    IMPORTED,
    DEFAULT_POOL,
    OWN_POOL,
    GRAPH,
    KIND_COUNT,
};

struct slot {
    bool full;
    enum kind kind;
    size_t bytes;
    CUdeviceptr address, borrowed;
    CUmemGenericAllocationHandle handle, imported;
    CUarray array;
    CUmipmappedArray mipmap;
    CUmemoryPool pool;
};

static CUcontext primaries[DEVICES];
static __thread CUstream streams[DEVICES];
static __thread unsigned seed;

static unsigned below(unsigned limit) { return (unsigned)rand_r(&seed) % limit; }

static void must(CUresult status) {
    if (status)
        errx(EXIT_FAILURE, "driver error %d", status);
}

/* Running out of memory is the only failure that is expected. */
static bool fits(CUresult status) {
    if (status != CUDA_ERROR_OUT_OF_MEMORY)
        must(status);
    return status == CUDA_SUCCESS;
}

#define EITHER_TWIN(name) (below(2) ? name : name##_ptsz)

/* The default stream, or one that may belong to the other device. */
static CUstream any_stream(void) { return below(3) ? streams[below(DEVICES)] : NULL; }

static CUmemLocation any_location(void) {
    int device = (int)below(DEVICES + 1);
    CUmemLocation location = {.type = device < DEVICES ? CU_MEM_LOCATION_TYPE_DEVICE : HOST_NUMA};
    location.id = device % DEVICES;
    return location;
}

static size_t uneven(const struct slot *slot) { return slot->bytes - below(1000); }

static bool fill_registered(struct slot *slot) {
    void *address = mmap(NULL, slot->bytes, PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    slot->address = (CUdeviceptr)address;
    if (fits((below(2) ? cuMemHostRegister : cuMemHostRegister_v2)(address, slot->bytes, 0)))
        return true;
    munmap(address, slot->bytes);
    return false;
}

static bool fill_array(struct slot *slot) {
    static const CUarray_format formats[] = {CU_AD_FORMAT_UNSIGNED_INT8, CU_AD_FORMAT_SIGNED_INT16,
                                             CU_AD_FORMAT_HALF, CU_AD_FORMAT_FLOAT};
    CUDA_ARRAY3D_DESCRIPTOR shape = {.Width = 64 + below(500)};
    shape.Height = below(8) ? 1 + below(300) : 0;
    shape.Depth = shape.Height ? below(12) : 0;
    shape.Format = formats[below(4)];
    shape.NumChannels = 1U << below(3);
    if (slot->kind == MIPMAP)
        return fits(cuMipmappedArrayCreate(&slot->mipmap, &shape, 1 + below(7)));
    if (slot->kind == ARRAY_3D)
        return fits(cuArray3DCreate(&slot->array, &shape));
    CUDA_ARRAY_DESCRIPTOR flat = {shape.Width, shape.Height, shape.Format, shape.NumChannels};
    return fits(cuArrayCreate(&slot->array, &flat));
}

static bool fill_lent(struct slot *slot) {
    CUipcMemHandle handle;
    if (!fits(cuMemAlloc(&slot->address, slot->bytes)))
        return false;
    must(cuIpcGetMemHandle(&handle, slot->address));
    must(cuIpcOpenMemHandle_v2(&slot->borrowed, handle, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS));
    return true;
}

static void import(struct slot *slot) {
    CUmemAllocationHandleType type = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
    int fd = -1;
    must(cuMemExportToShareableHandle(&fd, slot->handle, type, 0));
    must(cuMemImportFromShareableHandle(&slot->imported, (void *)(intptr_t)fd, type));
    close(fd);
    must(cuMemMap(slot->address, slot->bytes, 0, slot->imported, 0));
}

static bool fill_vmm(struct slot *slot) {
    CUmemAllocationProp properties = {
        .type = CU_MEM_ALLOCATION_TYPE_PINNED,
        .requestedHandleTypes = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR,
        .location = any_location(),
    };
    if (!fits(cuMemCreate(&slot->handle, slot->bytes, &properties, 0)))
        return false;
    if (slot->kind == UNMAPPED)
        return true;
    must(cuMemAddressReserve(&slot->address, 2 * slot->bytes, 0, 0, 0));
    if (slot->kind == IMPORTED) {
        import(slot);
        return true;
    }
    must(cuMemMap(slot->address, slot->bytes, 0, slot->handle, 0));
    if (slot->kind == MAPPED_TWICE)
        must(cuMemMap(slot->address + slot->bytes, slot->bytes, 0, slot->handle, 0));
    if (slot->kind != MAPPED_AND_HELD)
        must(cuMemRelease(slot->handle));
    return true;
}

static void empty_vmm(struct slot *slot) {
    if (slot->kind == IMPORTED) {
        must(cuMemUnmap(slot->address, slot->bytes));
        must(cuMemRelease(slot->imported));
    } else if (slot->kind != UNMAPPED) {
        /* As NCCL does it. */
        must(cuMemRetainAllocationHandle(&slot->handle, (void *)(slot->address + 1)));
        if (slot->kind == MAPPED_AND_HELD)
            must(cuMemRelease(slot->handle));
        must(cuMemUnmap(slot->address, slot->bytes * (slot->kind == MAPPED_TWICE ? 2 : 1)));
    }
    must(cuMemRelease(slot->handle));
    if (slot->kind != UNMAPPED)
        must(cuMemAddressFree(slot->address, 2 * slot->bytes));
}

static void free_ordered(CUdeviceptr address) {
    must(below(3) ? EITHER_TWIN(cuMemFreeAsync)(address, any_stream()) : cuMemFree(address));
}

static bool fill_own_pool(struct slot *slot) {
    CUmemPoolProps properties = {.allocType = CU_MEM_ALLOCATION_TYPE_PINNED,
                                 .location = any_location()};
    cuuint64_t threshold = below(2) ? UINT64_MAX : 0;
    CUdeviceptr scratch = 0;
    must(cuMemPoolCreate(&slot->pool, &properties));
    must(cuMemPoolSetAttribute(slot->pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &threshold));
    if (!fits(EITHER_TWIN(cuMemAllocFromPoolAsync)(&slot->address, uneven(slot), slot->pool,
                                                   any_stream()))) {
        must(cuMemPoolDestroy(slot->pool));
        return false;
    }
    /* This leaves the pool with more than it uses. */
    if (fits(cuMemAllocFromPoolAsync(&scratch, slot->bytes, slot->pool, any_stream())))
        free_ordered(scratch);
    return true;
}

/* The graph frees one of its two blocks; the other outlives it. */
static bool fill_graph(struct slot *slot) {
    CUstream stream = streams[below(DEVICES)];
    CUdeviceptr scratch = 0;
    CUgraph graph = NULL;
    CUgraphExec executable = NULL;
    must(cuStreamBeginCapture(stream, below(2) ? CU_STREAM_CAPTURE_MODE_THREAD_LOCAL
                                               : CU_STREAM_CAPTURE_MODE_RELAXED));
    must(EITHER_TWIN(cuMemAllocAsync)(&scratch, slot->bytes, stream));
    must(EITHER_TWIN(cuMemAllocAsync)(&slot->address, uneven(slot), stream));
    must(EITHER_TWIN(cuMemFreeAsync)(scratch, stream));
    must(cuStreamEndCapture(stream, &graph));
    must(cuGraphInstantiateWithFlags(&executable, graph, 0));
    bool launched = (below(2) || fits(EITHER_TWIN(cuGraphUpload)(executable, stream))) &&
                    fits(EITHER_TWIN(cuGraphLaunch)(executable, stream));
    must(cuGraphExecDestroy(executable));
    must(cuGraphDestroy(graph));
    return launched;
}

static bool fill(struct slot *slot) {
    size_t pitch = 0;
    slot->kind = (enum kind)below(KIND_COUNT);
    slot->bytes = (size_t)(1 + below(MAX_PIECES)) * PIECE;
    switch (slot->kind) {
    case PLAIN:
        return fits(cuMemAlloc(&slot->address, uneven(slot)));
    case PITCHED:
        return fits(cuMemAllocPitch(&slot->address, &pitch, uneven(slot) / 1000, 1000, 4));
    case MANAGED:
        return fits(cuMemAllocManaged(&slot->address, uneven(slot), CU_MEM_ATTACH_GLOBAL));
    case PINNED:
        return fits(cuMemHostAlloc((void **)&slot->address, slot->bytes, 0));
    case REGISTERED:
        return fill_registered(slot);
    case ARRAY:
    case ARRAY_3D:
    case MIPMAP:
        return fill_array(slot);
    case LENT:
        return fill_lent(slot);
    case DEFAULT_POOL:
        return fits(EITHER_TWIN(cuMemAllocAsync)(&slot->address, uneven(slot), any_stream()));
    case OWN_POOL:
        return fill_own_pool(slot);
    case GRAPH:
        return fill_graph(slot);
    default:
        return fill_vmm(slot);
    }
}

static void empty(struct slot *slot) {
    switch (slot->kind) {
    case LENT:
        must(cuIpcCloseMemHandle(slot->borrowed));
        must(cuMemFree(slot->address));
        break;
    case PLAIN:
    case PITCHED:
    case MANAGED:
        must(cuMemFree(slot->address));
        break;
    case PINNED:
        must(cuMemFreeHost((void *)slot->address));
        break;
    case REGISTERED:
        must(cuMemHostUnregister((void *)slot->address));
        munmap((void *)slot->address, slot->bytes);
        break;
    case ARRAY:
    case ARRAY_3D:
        must(cuArrayDestroy(slot->array));
        break;
    case MIPMAP:
        must(cuMipmappedArrayDestroy(slot->mipmap));
        break;
    case DEFAULT_POOL:
    case GRAPH:
        free_ordered(slot->address);
        break;
    case OWN_POOL:
        free_ordered(slot->address);
        must(cuMemPoolDestroy(slot->pool));
        break;
    default:
        empty_vmm(slot);
    }
}

/* Destroys a context with memory in it. What survives that stays in the slot. */
static bool fill_in_private_context(struct slot *slot) {
    CUcontext context = NULL;
    if (!fits(cuCtxCreate_v2(&context, 0, (CUdevice)below(DEVICES))))
        return false;
    bool filled = fill(slot);
    if (filled && slot->kind == LENT) /* the borrower has to go first */
        must(cuIpcCloseMemHandle(slot->borrowed));
    must(cuCtxDestroy(context));
    if (filled && slot->kind == REGISTERED)
        munmap((void *)slot->address, slot->bytes);
    return filled && slot->kind >= MAPPED;
}

static void trim_or_synchronize(void) {
    CUdevice device = (CUdevice)below(DEVICES);
    CUmemoryPool pool = NULL;
    cuuint64_t bytes = (cuuint64_t)below(64) * PIECE;
    must(cuDeviceGetDefaultMemPool(&pool, device));
    switch (below(5)) {
    case 0:
        must(cuMemPoolTrimTo(pool, bytes));
        break;
    case 1:
        must(cuMemPoolSetAttribute(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &bytes));
        break;
    case 2:
        must(cuDeviceGraphMemTrim(device));
        break;
    case 3:
        must(EITHER_TWIN(cuStreamSynchronize)(any_stream()));
        break;
    default:
        must(cuCtxSynchronize());
    }
}

static void *work(void *first_seed) {
    struct slot slots[SLOTS] = {0};
    seed = (unsigned)(uintptr_t)first_seed;
    for (int device = 0; device < DEVICES; device++) {
        must(cuCtxSetCurrent(primaries[device]));
        must(cuStreamCreate(&streams[device], CU_STREAM_NON_BLOCKING));
    }
    for (int step = 0; step < steps; step++) {
        CUdevice device = (CUdevice)below(DEVICES);
        CUcontext context = NULL;
        must(cuDevicePrimaryCtxRetain(&context, device));
        must(cuCtxSetCurrent(context));
        struct slot *slot = &slots[below(SLOTS)];
        if (slot->full)
            empty(slot);
        slot->full = !slot->full && (below(8) ? fill(slot) : fill_in_private_context(slot));
        if (below(8) == 0)
            trim_or_synchronize();
        must((below(2) ? cuDevicePrimaryCtxRelease : cuDevicePrimaryCtxRelease_v2)(device));
    }
    return NULL;
}

int main(int count, char **arguments) {
    steps = strtol(arguments[2], NULL, 10);
    uintptr_t first_seed = strtoul(arguments[1], NULL, 10) * THREADS;
    pthread_t threads[THREADS];
    must(cuInit(0));
    for (int device = 0; device < DEVICES; device++)
        must(cuDevicePrimaryCtxRetain(&primaries[device], device));
    for (uintptr_t i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, work, (void *)(first_seed + i));
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    /* A refusal makes a recorder sample the pools, which shrink without a call that says so. */
    for (int device = 0; device < DEVICES; device++) {
        must(cuCtxSetCurrent(primaries[device]));
        if (fits(cuMemAlloc(&(CUdeviceptr){0}, 1ULL << 40)))
            errx(EXIT_FAILURE, "the card is too large");
    }
    for (int place = SIMGPU_HOST; place < DEVICES; place++)
        printf("%" PRIu64 "\n", simgpu_bytes_held(place));
    printf("%" PRIu64 "\n", simgpu_managed_bytes());
    return EXIT_SUCCESS;
}
