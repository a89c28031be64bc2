/* What the stand-in only pretends to do, such as matrix products, so values on the simulated GPU
 * are meaningless. NVIDIA's headers are left out: arguments that are ignored need no types. */
#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>

#define SUCCEEDS(name)                                                                             \
    int name(void) { return 0; }

#define MAKES_HANDLE(name)                                                                         \
    int name(uintptr_t *handle) {                                                                  \
        *handle = atomic_fetch_add(&next_handle, 16);                                              \
        return 0;                                                                                  \
    }

/* These put their answer in the first or the second argument. */
#define ANSWERS(name, value)                                                                       \
    int name(int *answer) {                                                                        \
        *answer = value;                                                                           \
        return 0;                                                                                  \
    }

static _Atomic uintptr_t next_handle = 0x1000;

/* clang-format off */
SUCCEEDS(__cudaRegisterFatBinary) SUCCEEDS(__cudaRegisterFatBinaryEnd)
SUCCEEDS(__cudaUnregisterFatBinary) SUCCEEDS(__cudaRegisterFunction) SUCCEEDS(__cudaRegisterVar)
MAKES_HANDLE(__cudaGetKernel) SUCCEEDS(cudaFuncSetAttribute)
ANSWERS(cudaOccupancyMaxActiveBlocksPerMultiprocessor, 2)
ANSWERS(cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags, 2)

ANSWERS(cudaDeviceCanAccessPeer, 0) ANSWERS(cudaPointerGetAttributes, 0)
SUCCEEDS(cudaStreamWaitEvent) SUCCEEDS(cudaMemset) SUCCEEDS(cudaMemsetAsync)
SUCCEEDS(cudaMemPoolSetAccess) SUCCEEDS(cudaDeviceSetGraphMemAttribute)
MAKES_HANDLE(cudaUserObjectCreate) SUCCEEDS(cudaUserObjectRelease)
SUCCEEDS(cudaGraphRetainUserObject)
    /* clang-format on */

    int cudaDeviceGetStreamPriorityRange(int *least, int *greatest) {
    *least = 0;
    *greatest = -5;
    return 0;
}

/* PyTorch warns about a graph with no nodes. */
int cudaGraphGetNodes(void *graph, void *nodes, size_t *count) {
    *count = !nodes;
    return 0;
}
