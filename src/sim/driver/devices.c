#include "sim/driver/devices.h"

#include "sim/driver/capture.h"
#include "sim/driver/cards.h"
#include "sim/driver/contexts.h"
#include "sim/driver/entry.h"
#include "sim/driver/model.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int number_in(const char *setting, const char *otherwise) {
    return (int)strtol(getenv(setting) ?: otherwise, NULL, 10);
}

int driver_version(void) { return number_in("SIMGPU_VERSION", "13050"); }

/* The host's locations (2 to 4) have no names before CUDA 12.2. */
CUresult place_of(CUmemLocation location, int *place) {
    bool on_device = location.type == CU_MEM_LOCATION_TYPE_DEVICE;
    *place = on_device ? location.id : SIMGPU_HOST;
    bool valid = on_device ? cards_exist(location.id) : location.type >= 2 && location.type <= 4;
    return valid ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

static CUresult starting_error(void) {
    LOCKED;
    return injected_error("cuInit") ?: cards_count() ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE;
}

/* NVIDIA's runtime gives up on this driver before it makes the context that its first call needs.
 * SIMGPU_CONTEXT_IN_INIT makes that for it, through any preload, while its frames are on the stack.
 */
CUresult cuInit(unsigned flags) {
    TRY(starting_error());
    if (!getenv("SIMGPU_CONTEXT_IN_INIT"))
        return CUDA_SUCCESS;
    CUresult (*retain)(CUcontext *, CUdevice) =
        dlsym(dlopen(NULL, RTLD_LAZY), "cuDevicePrimaryCtxRetain");
    return (retain ?: cuDevicePrimaryCtxRetain)(&(CUcontext){0}, 0);
}

CUresult cuDriverGetVersion(int *version) {
    *version = driver_version();
    return CUDA_SUCCESS;
}

CUresult cuGetErrorString(CUresult error, const char **text) {
    static const char *const texts[] = {
        [CUDA_ERROR_INVALID_VALUE] = "invalid argument",
        [CUDA_ERROR_OUT_OF_MEMORY] = "out of memory",
        [CUDA_ERROR_NO_DEVICE] = "no CUDA-capable device is detected",
        [CUDA_ERROR_INVALID_DEVICE] = "invalid device ordinal",
        [CUDA_ERROR_NOT_SUPPORTED] = "operation not supported",
        [CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED] =
            "operation not permitted when stream is capturing",
        [CUDA_ERROR_STREAM_CAPTURE_INVALIDATED] =
            "operation failed due to a previous error during capture",
        [CUDA_ERROR_OPERATING_SYSTEM] = "OS call failed or operation not supported on this OS",
        [CUDA_ERROR_NOT_READY] = "device not ready",
        [CUDA_ERROR_ILLEGAL_ADDRESS] = "an illegal memory access was encountered"};
    *text = (error < sizeof texts / sizeof *texts ? texts[error] : NULL) ?: "simulated error";
    return CUDA_SUCCESS;
}

CUresult cuGetErrorName(CUresult error, const char **name) {
    *name = error == CUDA_SUCCESS               ? "CUDA_SUCCESS"
            : error == CUDA_ERROR_OUT_OF_MEMORY ? "CUDA_ERROR_OUT_OF_MEMORY"
                                                : "CUDA_ERROR_SIMULATED";
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int *count) {
    *count = cards_count();
    return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice *device, int ordinal) {
    *device = ordinal;
    return cards_exist(ordinal) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

CUresult cuDeviceGetName(char *name, int size, CUdevice device) {
    (void)snprintf(name, (size_t)size, "%s", model_name());
    return CUDA_SUCCESS;
}

static CUresult fill_uuid(CUuuid *uuid, CUdevice device, int offset) {
    memset(uuid, cards_physical(device) + 1 + offset, sizeof *uuid);
    return cards_exist(device) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

/* cuda.h: only this version gives a MIG instance's own UUID. */
CUresult cuDeviceGetUuid_v2(CUuuid *uuid, CUdevice device) {
    return fill_uuid(uuid, device, simgpu_is_mig() ? SIMGPU_INSTANCE : 0);
}

CUresult cuDeviceGetUuid(CUuuid *uuid, CUdevice device) { return fill_uuid(uuid, device, 0); }

CUresult cuDeviceTotalMem_v2(size_t *bytes, CUdevice device) {
    if (!cards_exist(device))
        return CUDA_ERROR_INVALID_DEVICE;
    *bytes = simgpu_card_capacity(cards_physical(device));
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device) {
    *value = model_attribute(attribute);
    if (attribute == CU_DEVICE_ATTRIBUTE_PCI_BUS_ID)
        *value = cards_physical(device);
    if (attribute == CU_DEVICE_ATTRIBUTE_INTEGRATED)
        *value = number_in("SIMGPU_INTEGRATED", "0");
    return CUDA_SUCCESS;
}

CUresult cuDeviceComputeCapability(int *major, int *minor, CUdevice device) {
    *major = model_attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
    *minor = model_attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetPCIBusId(char *text, int size, CUdevice device) {
    (void)snprintf(text, (size_t)size, "0000:%02X:00.0", cards_physical(device));
    return cards_exist(device) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

CUresult cuDeviceCanAccessPeer(int *can, CUdevice device, CUdevice peer) {
    *can = 0;
    return CUDA_SUCCESS;
}

CUresult cuMemGetInfo_v2(size_t *free_bytes, size_t *total) {
    ENTER;
    TRY(context_error() ?: unsafe_call_error());
    int card = cards_physical(current_context()->device);
    *free_bytes = simgpu_card_free(card);
    *total = simgpu_card_capacity(card);
    return CUDA_SUCCESS;
}
