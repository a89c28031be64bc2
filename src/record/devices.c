#include "record/devices.h"

#include "record/intern.h"
#include "record/loader.h"
#include "record/startup.h"

#include <cuda.h>
#include <cudaTypedefs.h>
#include <string.h>

enum { SAMPLE_INTERVAL_US = 1000 * 1000 };

struct queries {
    PFN_cuCtxGetDevice_v2000 current_device;
    PFN_cuDeviceGet_v2000 device;
    PFN_cuDeviceGetName_v2000 name;
    PFN_cuDeviceGetUuid_v11040 uuid;
    PFN_cuDeviceTotalMem_v3020 capacity;
    PFN_cuMemGetInfo_v3020 memory;
    PFN_cuThreadExchangeStreamCaptureMode_v10010 exchange_capture_mode;
};

static _Atomic uint64_t next_sample_us[TRACE_MAX_DEVICES];

static void *find(const char *name) { return loader_find_in("libcuda.so.1", name); }

static const struct queries *find_queries(void) {
    static const struct queries none;
    static const void *_Atomic found;
    if (found)
        return found;
    struct queries queries = {
        find("cuCtxGetDevice"),
        find("cuDeviceGet"),
        find("cuDeviceGetName"),
        find("cuDeviceGetUuid_v2"),
        find("cuDeviceTotalMem_v2"),
        find("cuMemGetInfo_v2"),
        find("cuThreadExchangeStreamCaptureMode"),
    };
    return loader_publish(&found, &queries, sizeof queries) ?: &none;
}

int devices_current(void) {
    const struct queries *driver = find_queries();
    CUdevice device = 0;
    bool known = driver->current_device && driver->current_device(&device) == CUDA_SUCCESS;
    return known ? device : TRACE_NO_DEVICE;
}

/* While any thread captures a graph, a call that the driver thinks unsafe would spoil it. */
static bool query_memory(const struct queries *driver, size_t *free_bytes, size_t *capacity) {
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    if (!driver->memory || !driver->exchange_capture_mode ||
        driver->exchange_capture_mode(&mode) != CUDA_SUCCESS)
        return false;
    CUresult status = driver->memory(free_bytes, capacity);
    driver->exchange_capture_mode(&mode);
    return status == CUDA_SUCCESS;
}

void devices_sample(int ordinal, bool urgent) {
    if (ordinal < 0 || ordinal >= TRACE_MAX_DEVICES)
        return;
    uint64_t now = microseconds_since_startup();
    if (!urgent && now < next_sample_us[ordinal])
        return;
    next_sample_us[ordinal] = now + SAMPLE_INTERVAL_US;

    const struct queries *driver = find_queries();
    CUdevice device = 0;
    if (!driver->device || driver->device(&device, ordinal) != CUDA_SUCCESS)
        return;
    char name[128] = "";
    CUuuid uuid;
    size_t capacity = 0, free_bytes = 0;
    if (driver->name)
        driver->name(name, sizeof name - 1, device);
    bool has_uuid = driver->uuid && driver->uuid(&uuid, device) == CUDA_SUCCESS;
    bool has_free = devices_current() == ordinal && query_memory(driver, &free_bytes, &capacity);
    if (!has_free && driver->capacity)
        driver->capacity(&capacity, device);

    session_lock();
    struct encoder *fields = intern_begin(RECORD_DEVICE);
    encode_number(fields, (uint64_t)ordinal);
    encode_number(fields, capacity);
    encode_string(fields, name);
    encode_bytes(fields, &uuid, has_uuid ? sizeof uuid : 0);
    intern_end(NULL);
    if (has_free) {
        fields = session_fields();
        encode_number(fields, (uint64_t)ordinal);
        encode_number(fields, free_bytes);
        session_write(RECORD_FREE_MEMORY);
    }
    session_unlock();
}

void devices_forget(void) { memset((void *)next_sample_us, 0, sizeof next_sample_us); }
