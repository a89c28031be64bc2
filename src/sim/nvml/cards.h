/* The simulated NVML's cards. A CUDA install may lack nvml.h. A card's handle is its physical
 * number, plus one, plus SIMGPU_INSTANCE for a MIG instance. */
#pragma once

enum {
    NVML_SUCCESS = 0,
    NVML_ERROR_INVALID_ARGUMENT = 2,
    NVML_ERROR_NOT_SUPPORTED = 3,
    NVML_ERROR_NO_PERMISSION = 4,
    NVML_ERROR_NOT_FOUND = 6,
    NVML_ERROR_INSUFFICIENT_SIZE = 7,
};

struct nvml_memory {
    unsigned long long total, free, used;
};

struct nvml_bus {
    char short_address[16];
    unsigned domain, bus, device, model, subsystem;
    char address[32];
};

/* Gives the physical number, unless the handle may not be asked about memory. */
__attribute__((visibility("hidden"))) int open_card(void *device, int *card);

int nvmlSystemGetDriverVersion(char *version, unsigned size);
int nvmlDeviceGetCount_v2(int *count);
int nvmlDeviceGetHandleByIndex_v2(unsigned index, void **device);
int nvmlDeviceGetName(void *device, char *name, unsigned size);
int nvmlDeviceGetUUID(void *device, char *uuid, unsigned size);
int nvmlDeviceGetPciInfo_v3(void *device, struct nvml_bus *bus);
int nvmlDeviceGetCudaComputeCapability(void *device, int *major, int *minor);
int nvmlDeviceGetMemoryInfo(void *device, struct nvml_memory *memory);
int nvmlDeviceGetClockInfo(void *device, int clock, unsigned *megahertz);
