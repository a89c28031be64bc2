/* As much of NVML as PyTorch and the recorder use. A CUDA install may lack nvml.h. A device's
 * handle is the number of its physical card, plus one. */
#include "simgpu.h"

#include <cuda.h>
#include <stdio.h>
#include <string.h>

enum {
    NVML_SUCCESS = 0,
    NVML_ERROR_INVALID_ARGUMENT = 2,
    NVML_ERROR_NOT_SUPPORTED = 3,
    NVML_ERROR_NOT_FOUND = 6,
    NVML_ERROR_INSUFFICIENT_SIZE = 7,
};

struct process {
    unsigned pid;
    unsigned long long bytes;
    unsigned gpu_instance, compute_instance;
};

struct memory {
    unsigned long long total, free, used;
};

/* -1 for a bad handle. */
static int card_of(void *device) {
    return (uintptr_t)device <= (uintptr_t)simgpu_card_count() ? (int)(uintptr_t)device - 1 : -1;
}

int nvmlInit(void) { return NVML_SUCCESS; }
int nvmlInit_v2(void) { return NVML_SUCCESS; }
int nvmlShutdown(void) { return NVML_SUCCESS; }
int nvmlSystemGetCudaDriverVersion_v2(int *version) { return (int)cuDriverGetVersion(version); }

int nvmlDeviceGetCount_v2(int *count) {
    *count = simgpu_card_count();
    return NVML_SUCCESS;
}

/* The cards have no bus addresses, so this gives the first. */
int nvmlDeviceGetHandleByPciBusId_v2(const char *bus, void **device) {
    *device = (void *)1;
    return NVML_SUCCESS;
}

int nvmlDeviceGetHandleByUUID(const char *uuid, void **device) {
    for (int card = 0; card < simgpu_card_count(); card++) {
        char own[64];
        unsigned pair = 0x0101U * (unsigned)(card + 1);
        (void)snprintf(own, sizeof own, "GPU-%04x%04x-%04x-%04x-%04x-%04x%04x%04x", pair, pair,
                       pair, pair, pair, pair, pair, pair);
        if (strcmp(own, uuid) == 0) {
            *device = (void *)(intptr_t)(card + 1);
            return NVML_SUCCESS;
        }
    }
    return NVML_ERROR_NOT_FOUND;
}

int nvmlDeviceGetMemoryInfo(void *device, struct memory *memory) {
    int card = card_of(device);
    if (card < 0)
        return NVML_ERROR_INVALID_ARGUMENT;
    uint64_t total = simgpu_card_capacity(card), left = simgpu_card_free(card);
    *memory = (struct memory){total, left, total - left};
    return NVML_SUCCESS;
}

int nvmlDeviceGetComputeRunningProcesses_v2(void *device, unsigned *count,
                                            struct process *processes) {
    int card = card_of(device);
    if (card < 0)
        return NVML_ERROR_INVALID_ARGUMENT;
    struct simgpu_user users[SIMGPU_MAX_PROCESSES];
    unsigned room = *count;
    *count = simgpu_card_users(card, users);
    if (*count > room)
        return NVML_ERROR_INSUFFICIENT_SIZE;
    for (unsigned i = 0; i < *count; i++) /* all ones means no MIG */
        processes[i] = (struct process){(unsigned)users[i].pid, users[i].bytes, ~0U, ~0U};
    return NVML_SUCCESS;
}

/* Only PyTorch asks, for a sentence in its message. */
int nvmlDeviceGetComputeRunningProcesses(void *device, unsigned *count, void *processes) {
    *count = 0;
    return NVML_SUCCESS;
}

int nvmlDeviceGetGpuFabricInfoV(void) { return NVML_SUCCESS; }
int nvmlDeviceGetNvLinkRemoteDeviceType(void) { return NVML_ERROR_NOT_SUPPORTED; }
int nvmlDeviceGetNvLinkRemotePciInfo_v2(void) { return NVML_ERROR_NOT_SUPPORTED; }
