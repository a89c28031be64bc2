#include "sim/libraries/library.h"

#include <stdatomic.h>

#include "sim/notes.h"
#include "sim/pages.h"
#include "sim/runtime/devices.h"

size_t allowed(const char *what, size_t bytes) {
    note_allowance(what, bytes);
    return bytes;
}

void *new_token(void) {
    static _Atomic uintptr_t next = 0x1000;
    return (void *)atomic_fetch_add(&next, 16);
}

static int card_attribute(CUdevice_attribute attribute) {
    int device = 0, value = 0;
    cudaGetDevice(&device);
    cudaDeviceGetAttribute(&value, attribute, device);
    return value;
}

int card_capability(void) {
    return 10 * card_attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
           card_attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
}

int card_multiprocessors(void) { return card_attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT); }

size_t bytes_of_cuda_type(int type) {
    enum { R_32F = 0, R_64F = 1, R_16F = 2, R_32I = 10, R_16BF = 14 };
    enum { C_32F = 4, C_64F = 5, C_16F = 6, C_16BF = 15 };
    switch (type) {
    case C_64F:
        return 16;
    case R_64F:
    case C_32F:
        return 8;
    case R_32F:
    case R_32I:
    case C_16F:
    case C_16BF:
        return 4;
    case R_16F:
    case R_16BF:
        return 2;
    default:
        return 1;
    }
}

/* The simulated card's memory is the process's own. */
void clear_memory(void *address, size_t bytes) {
    if (address)
        pages_clear(address, bytes);
}
