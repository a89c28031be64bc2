#include "sim/nvml/cards.h"

#include "sim/aliases.h"
#include "sim/driver/cards.h"

#include <cuda.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { UUID_SIZE = 64 };

static int card_of(void *device) {
    return (int)((uintptr_t)device & ~(uintptr_t)SIMGPU_INSTANCE) - 1;
}

/* nvml.h: in MIG mode a whole card answers only a privileged caller, and an instance anyone. */
int open_card(void *device, int *card) {
    *card = card_of(device);
    if (*card < 0 || *card >= simgpu_card_count())
        return NVML_ERROR_INVALID_ARGUMENT;
    bool is_whole = !((uintptr_t)device & SIMGPU_INSTANCE);
    return simgpu_is_mig() && is_whole ? NVML_ERROR_NO_PERMISSION : NVML_SUCCESS;
}

int nvmlInit_v2(void) { return NVML_SUCCESS; }
ALIAS(nvmlInit_v2, nvmlInit);
ALIAS(nvmlInit_v2, nvmlInitWithFlags);

int nvmlShutdown(void) { return NVML_SUCCESS; }

const char *nvmlErrorString(int error) {
    return error == NVML_SUCCESS               ? "Success"
           : error == NVML_ERROR_NOT_SUPPORTED ? "Not Supported"
                                               : "Simulated Error";
}

int nvmlSystemGetCudaDriverVersion_v2(int *version) { return (int)cuDriverGetVersion(version); }
ALIAS(nvmlSystemGetCudaDriverVersion_v2, nvmlSystemGetCudaDriverVersion);

/* The first series of drivers for CUDA 13. */
int nvmlSystemGetDriverVersion(char *version, unsigned size) {
    (void)snprintf(version, size, "580.0.0");
    return NVML_SUCCESS;
}

int nvmlDeviceGetCount_v2(int *count) {
    *count = simgpu_card_count();
    return NVML_SUCCESS;
}
ALIAS(nvmlDeviceGetCount_v2, nvmlDeviceGetCount);

int nvmlDeviceGetHandleByIndex_v2(unsigned index, void **device) {
    *device = (void *)((uintptr_t)index + 1);
    return index < (unsigned)simgpu_card_count() ? NVML_SUCCESS : NVML_ERROR_INVALID_ARGUMENT;
}
ALIAS(nvmlDeviceGetHandleByIndex_v2, nvmlDeviceGetHandleByIndex);

int nvmlDeviceGetIndex(void *device, unsigned *index) {
    *index = (unsigned)card_of(device);
    return NVML_SUCCESS;
}
ALIAS(nvmlDeviceGetIndex, nvmlDeviceGetMinorNumber);

/* A card's bus is its number. */
int nvmlDeviceGetHandleByPciBusId_v2(const char *address, void **device) {
    const char *colon = strchr(address, ':');
    return colon ? nvmlDeviceGetHandleByIndex_v2((unsigned)strtoul(colon + 1, NULL, 16), device)
                 : NVML_ERROR_INVALID_ARGUMENT;
}

int nvmlDeviceGetPciInfo_v3(void *device, struct nvml_bus *bus) {
    *bus = (struct nvml_bus){.bus = (unsigned char)card_of(device)};
    (void)snprintf(bus->short_address, sizeof bus->short_address, "0000:%02X:00.0", bus->bus);
    (void)snprintf(bus->address, sizeof bus->address, "00000000:%02X:00.0", bus->bus);
    return NVML_SUCCESS;
}

/* Each byte of a UUID is the handle. */
int nvmlDeviceGetUUID(void *device, char *uuid, unsigned size) {
    unsigned pair = 0x0101U * (unsigned char)(uintptr_t)device;
    (void)snprintf(uuid, size, "%s-%04x%04x-%04x-%04x-%04x-%04x%04x%04x",
                   pair & SIMGPU_INSTANCE ? "MIG" : "GPU", pair, pair, pair, pair, pair, pair, pair,
                   pair);
    return NVML_SUCCESS;
}

static bool has_uuid(uintptr_t handle, const char *uuid) {
    char own[UUID_SIZE];
    nvmlDeviceGetUUID((void *)handle, own, sizeof own);
    return strcmp(own, uuid) == 0;
}

/* nvml.h: this takes an instance's UUID too. */
int nvmlDeviceGetHandleByUUID(const char *uuid, void **device) {
    if (getenv("SIMGPU_SHOW_LOOK_UPS"))
        (void)fprintf(stderr, "NVML looks up %s\n", uuid);
    for (uintptr_t whole = 1; whole <= (uintptr_t)simgpu_card_count(); whole++) {
        bool is_instance = simgpu_is_mig() && has_uuid(whole + SIMGPU_INSTANCE, uuid);
        if (is_instance || has_uuid(whole, uuid)) {
            *device = (void *)(whole + (is_instance ? SIMGPU_INSTANCE : 0));
            return NVML_SUCCESS;
        }
    }
    return NVML_ERROR_NOT_FOUND;
}

int nvmlDeviceGetName(void *device, char *name, unsigned size) {
    return (int)cuDeviceGetName(name, (int)size, 0);
}

int nvmlDeviceGetCudaComputeCapability(void *device, int *major, int *minor) {
    cuDeviceGetAttribute(major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 0);
    cuDeviceGetAttribute(minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 0);
    return NVML_SUCCESS;
}

int nvmlDeviceGetMemoryInfo(void *device, struct nvml_memory *memory) {
    int card = 0, error = open_card(device, &card);
    if (error)
        return error;
    uint64_t total = simgpu_card_capacity(card), left = simgpu_card_free(card);
    *memory = (struct nvml_memory){total, left, total - left};
    return NVML_SUCCESS;
}

struct nvml_memory_v2 {
    unsigned version;
    unsigned long long total, reserved, free, used;
};

int nvmlDeviceGetMemoryInfo_v2(void *device, struct nvml_memory_v2 *memory) {
    struct nvml_memory plain = {0};
    int error = nvmlDeviceGetMemoryInfo(device, &plain);
    *memory = (struct nvml_memory_v2){memory->version, plain.total, 0, plain.free, plain.used};
    return error;
}

int nvmlDeviceGetMigMode(void *device, unsigned *current, unsigned *pending) {
    *current = *pending = simgpu_is_mig();
    return NVML_SUCCESS;
}

int nvmlDeviceGetClockInfo(void *device, int clock, unsigned *megahertz) {
    enum { MEMORY_CLOCK = 2 };
    int kilohertz = 0;
    cuDeviceGetAttribute(&kilohertz,
                         clock == MEMORY_CLOCK ? CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE
                                               : CU_DEVICE_ATTRIBUTE_CLOCK_RATE,
                         0);
    *megahertz = (unsigned)kilohertz / 1000;
    return NVML_SUCCESS;
}
ALIAS(nvmlDeviceGetClockInfo, nvmlDeviceGetMaxClockInfo);

/* The gauges that training loops log all read 0. */

int nvmlDeviceGetUtilizationRates(void *device, unsigned percentages[2]) {
    percentages[0] = percentages[1] = 0;
    return NVML_SUCCESS;
}

int nvmlDeviceGetTemperature(void *device, int sensor, unsigned *degrees) {
    *degrees = 0;
    return NVML_SUCCESS;
}

int nvmlDeviceGetPowerUsage(void *device, unsigned *milliwatts) {
    *milliwatts = 0;
    return NVML_SUCCESS;
}

int nvmlDeviceGetGpuFabricInfoV(void) { return NVML_SUCCESS; }

/* Callers expect this answer from cards that lack a feature. */
#define LACKS(name)                                                                                \
    int name(void) { return NVML_ERROR_NOT_SUPPORTED; }
LACKS(nvmlDeviceGetNvLinkRemoteDeviceType)
LACKS(nvmlDeviceGetNvLinkRemotePciInfo_v2)
LACKS(nvmlDeviceGetNvLinkState)
LACKS(nvmlDeviceGetP2PStatus)
LACKS(nvmlDeviceGetCpuAffinity)
LACKS(nvmlDeviceGetNumaNodeId)
LACKS(nvmlDeviceGetVirtualizationMode)
LACKS(nvmlDeviceGetFanSpeed)
LACKS(nvmlDeviceGetEnforcedPowerLimit)
LACKS(nvmlDeviceGetPowerManagementLimit)
LACKS(nvmlDeviceGetTotalEnergyConsumption)
LACKS(nvmlDeviceGetSerial)
