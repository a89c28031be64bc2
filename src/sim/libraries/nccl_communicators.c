#include "sim/libraries/nccl_communicators.h"

#include "sim/notes.h"
#include "sim/runtime/devices.h"
#include "sim/runtime/memory.h"
#include "sim/runtime/runtime.h"
#include "sim/unmodelled.h"

#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum { MIB = 1 << 20, MOST_DEVICES = 16, NO_COLOUR = -1 };

/* docs/internals/simulator.md gives the sources of these. */
enum { KERNELS_MIB = 742, NVLINK_BUFFERS_MIB = 742, PCIE_BUFFERS_MIB = 128 };

struct unique_id {
    uint64_t number;
    char unused[120];
};

static _Atomic uint64_t bytes_taken[MOST_DEVICES];

/* These are the capabilities of the cards from the P100 to the B300. */
static bool has_nvlink(int device) {
    int major = 0, minor = 0;
    cudaDeviceGetAttribute(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device);
    cudaDeviceGetAttribute(&minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device);
    return major == 10 || (major >= 6 && major < 10 && minor == 0);
}

/* Reports give memory to NCCL when a function on its stack has a name like this one's. */
static __attribute__((noinline)) enum nccl_result nccl_take(void **address, size_t bytes,
                                                            int device) {
    if (cudaMalloc(address, bytes))
        return NCCL_CUDA_ERROR;
    bytes_taken[device] += bytes;
    note_allowance("NCCL's kernels and buffers", bytes_taken[device]);
    return NCCL_SUCCESS;
}

static enum nccl_result take_memory(struct communicator *communicator) {
    static void *kernels[MOST_DEVICES]; /* they stay loaded */
    int device = communicator->device;
    if (!kernels[device] && nccl_take(&kernels[device], (size_t)KERNELS_MIB * MIB, device))
        return NCCL_CUDA_ERROR;
    if (communicator->mailbox.rank_count == 1)
        return NCCL_SUCCESS;
    communicator->buffer_bytes =
        (size_t)(has_nvlink(device) ? NVLINK_BUFFERS_MIB : PCIE_BUFFERS_MIB) * MIB;
    return nccl_take(&communicator->buffers, communicator->buffer_bytes, device);
}

/* The structure stays, since another thread may be waiting in it. */
enum nccl_result ncclCommDestroy(struct communicator *communicator) {
    if (!communicator)
        return NCCL_SUCCESS;
    mailbox_close(&communicator->mailbox);
    if (communicator->buffers) {
        /* On a thread that has chosen no card, cudaFree would make a context on the first. */
        DRIVER(cuMemFree, 3020)((CUdeviceptr)communicator->buffers);
        bytes_taken[communicator->device] -= communicator->buffer_bytes;
        communicator->buffers = NULL;
    }
    return NCCL_SUCCESS;
}
ALIAS(ncclCommDestroy, ncclCommAbort);

/* Unlike NCCL, this does not wait for the other ranks. */
static enum nccl_result join(struct communicator **made, uint64_t id, int rank, int rank_count,
                             int device) {
    int current = 0;
    cudaGetDevice(&current);
    if (rank < 0 || rank >= rank_count || cudaSetDevice(device))
        return NCCL_INVALID_ARGUMENT;
    struct communicator *communicator = calloc(1, sizeof *communicator);
    communicator->device = device;
    enum nccl_result result =
        mailbox_open(&communicator->mailbox, id, rank, rank_count) ?: take_memory(communicator);
    if (current != device)
        cudaSetDevice(current);
    if (result)
        ncclCommDestroy(communicator);
    *made = result ? NULL : communicator;
    return result;
}

static uint64_t mixed(uint64_t id, uint64_t with) {
    id = (id ^ with) * 0x9e3779b97f4a7c15U;
    return id ^ id >> 32;
}

enum nccl_result ncclGetUniqueId(struct unique_id *id) {
    static _Atomic uint64_t count;
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    uint64_t moment = (uint64_t)now.tv_sec << 32 | (uint64_t)now.tv_nsec;
    *id = (struct unique_id){.number = mixed(mixed(mixed(0, moment), (uint64_t)getpid()), ++count)};
    return NCCL_SUCCESS;
}

enum nccl_result ncclCommInitRank(struct communicator **made, int rank_count, struct unique_id id,
                                  int rank) {
    int device = 0;
    cudaGetDevice(&device);
    return join(made, id.number, rank, rank_count, device);
}
ALIAS(ncclCommInitRank, ncclCommInitRankConfig);

enum nccl_result ncclCommInitRankScalable(struct communicator **made, int rank_count, int rank,
                                          int id_count, const struct unique_id *ids) {
    return ncclCommInitRank(made, rank_count, ids[0], rank);
}

enum nccl_result ncclCommInitAll(struct communicator **made, int count, const int *devices) {
    struct unique_id id;
    enum nccl_result result = ncclGetUniqueId(&id);
    for (int rank = 0; rank < count && !result; rank++)
        result = join(&made[rank], id.number, rank, count, devices ? devices[rank] : rank);
    return result;
}

/* Ranks of one colour form a communicator, in the order of their keys. */
enum nccl_result ncclCommSplit(struct communicator *parent, int colour, int key,
                               struct communicator **made) {
    struct mailbox *mailbox = &parent->mailbox;
    struct {
        int colour, key;
    } own = {colour, key}, other = {0};
    enum nccl_result result = NCCL_SUCCESS;
    int rank = 0, rank_count = 0;
    for (int peer = 0; peer < mailbox->rank_count && !result; peer++)
        result = mail_send(mailbox, COLLECTIVE_LANE, peer, &own, sizeof own);
    for (int peer = 0; peer < mailbox->rank_count && !result; peer++) {
        result = mail_receive(mailbox, COLLECTIVE_LANE, peer, &other, sizeof other);
        rank_count += other.colour == colour;
        rank += other.colour == colour &&
                (other.key < key || (other.key == key && peer < mailbox->rank));
    }
    uint64_t id = mixed(mixed(mailbox->communicator, ++parent->splits), (uint64_t)colour);
    *made = NULL;
    return result || colour == NO_COLOUR ? result
                                         : join(made, id, rank, rank_count, parent->device);
}

/* PyTorch 2.4 asks these of the null communicator that a split gives a rank with no colour. */

enum nccl_result ncclCommCount(const struct communicator *communicator, int *count) {
    if (!communicator)
        return NCCL_INVALID_ARGUMENT;
    *count = communicator->mailbox.rank_count;
    return NCCL_SUCCESS;
}

enum nccl_result ncclCommUserRank(const struct communicator *communicator, int *rank) {
    if (!communicator)
        return NCCL_INVALID_ARGUMENT;
    *rank = communicator->mailbox.rank;
    return NCCL_SUCCESS;
}

enum nccl_result ncclCommCuDevice(const struct communicator *communicator, int *device) {
    if (!communicator)
        return NCCL_INVALID_ARGUMENT;
    *device = communicator->device;
    return NCCL_SUCCESS;
}

/* Each call gives its own error. */
enum nccl_result ncclCommGetAsyncError(const struct communicator *communicator,
                                       enum nccl_result *error) {
    return *error = NCCL_SUCCESS;
}

const char *ncclGetLastError(const struct communicator *communicator) { return mail_error(); }

enum nccl_result ncclMemAlloc(void **address, size_t bytes) {
    return cudaMalloc(address, bytes) ? NCCL_CUDA_ERROR : NCCL_SUCCESS;
}

enum nccl_result ncclMemFree(void *address) {
    return cudaFree(address) ? NCCL_CUDA_ERROR : NCCL_SUCCESS;
}

enum nccl_result ncclCommRegister(const struct communicator *communicator, void *buffer,
                                  size_t bytes, void **handle) {
    *handle = buffer;
    return NCCL_SUCCESS;
}
ALIAS(ncclCommRegister, ncclCommWindowRegister);

SUCCEEDS(ncclCommDeregister)
SUCCEEDS(ncclCommWindowDeregister)
SUCCEEDS(ncclCommFinalize)

/* NVIDIA's library must not be given one of these communicators. */
#define REFUSES(name)                                                                              \
    enum nccl_result name(void) {                                                                  \
        unmodelled_call(#name);                                                                    \
        return NCCL_INVALID_USAGE;                                                                 \
    }
REFUSES(ncclCommGetUniqueId)
REFUSES(ncclCommGrow)
REFUSES(ncclCommShrink)
REFUSES(ncclCommRevoke)
REFUSES(ncclCommSuspend)
REFUSES(ncclCommResume)
REFUSES(ncclCommMemStats)
REFUSES(ncclCommQueryProperties)
REFUSES(ncclDevCommCreate)
REFUSES(ncclDevCommDestroy)
REFUSES(ncclGetLsaMultimemDevicePointer)
REFUSES(ncclGetMultimemDeviceLeInfo)
REFUSES(ncclGetPeerDeviceLeInfo)
REFUSES(ncclGetPeerDevicePointer)
REFUSES(ncclWinGetUserPtr)
REFUSES(ncclPutSignal)
REFUSES(ncclSignal)
REFUSES(ncclWaitSignal)
REFUSES(ncclEpCreateGroup)
