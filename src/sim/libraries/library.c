#include "sim/libraries/library.h"

#include <cuda_runtime_api.h>
#include <library_types.h>
#include <stdatomic.h>
#include <string.h>

#include "sim/notes.h"

size_t allowed(const char *what, size_t bytes) {
    note_allowance(what, bytes);
    return bytes;
}

void *new_token(void) {
    static _Atomic uintptr_t next = 0x1000;
    return (void *)atomic_fetch_add(&next, 16);
}

static int card_attribute(enum cudaDeviceAttr attribute) {
    int device = 0, value = 0;
    cudaGetDevice(&device);
    cudaDeviceGetAttribute(&value, attribute, device);
    return value;
}

int card_capability(void) {
    return 10 * card_attribute(cudaDevAttrComputeCapabilityMajor) +
           card_attribute(cudaDevAttrComputeCapabilityMinor);
}

int card_multiprocessors(void) { return card_attribute(cudaDevAttrMultiProcessorCount); }

size_t bytes_of_cuda_type(int type) {
    switch (type) {
    case CUDA_C_64F:
        return 16;
    case CUDA_R_64F:
    case CUDA_C_32F:
        return 8;
    case CUDA_R_32F:
    case CUDA_R_32I:
    case CUDA_C_16F:
    case CUDA_C_16BF:
        return 4;
    case CUDA_R_16F:
    case CUDA_R_16BF:
        return 2;
    default:
        return 1;
    }
}

/* The simulated card's memory is the process's own. */
void clear_memory(void *address, size_t bytes) {
    if (address)
        memset(address, 0, bytes);
}
