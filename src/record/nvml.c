#include "record/nvml.h"

#include "record/driver_queries.h"
#include "record/facts.h"
#include "record/loader.h"
#include "record/session.h"
#include "trace/uuid.h"

#include <dlfcn.h>
#include <string.h>
#include <unistd.h>

struct nvml_memory {
    unsigned long long total, free, used;
};

struct nvml {
    int (*device_by_uuid)(const char *uuid, void **device);
    int (*processes)(void *device, unsigned *count, struct nvml_process *list);
    int (*memory)(void *device, struct nvml_memory *memory);
};

/* The kernel gives its first PID namespace this fixed number. */
static bool sees_host_pids(void) {
    char name[32] = "";
    return readlink("/proc/self/ns/pid", name, sizeof name - 1) > 0 &&
           strcmp(name, "pid:[4026531836]") == 0;
}

static struct nvml load(void) {
    void *library = facts_under_wsl() ? NULL : loader_open("libnvidia-ml.so.1");
    int (*init)(void) = library ? loader_find(library, "nvmlInit_v2") : NULL;
    if (!init || init() != 0)
        return (struct nvml){0};
    /* The records of _v3 changed size between drivers. */
    return (struct nvml){
        loader_find(library, "nvmlDeviceGetHandleByUUID"),
        sees_host_pids() ? loader_find(library, "nvmlDeviceGetComputeRunningProcesses_v2") : NULL,
        loader_find(library, "nvmlDeviceGetMemoryInfo")};
}

static struct nvml nvml;

/* NVML numbers cards differently from CUDA, so they are matched by UUID. */
static void *find_device(int ordinal) {
    static struct published found = {.storage = &nvml, .size = sizeof nvml};
    if (!loader_is_published(&found)) {
        struct nvml loaded = load();
        loader_publish(&found, &loaded);
    }
    const struct driver_queries *driver = driver_queries();
    CUuuid uuid;
    if (!nvml.device_by_uuid || !driver->uuid || driver->uuid(&uuid, ordinal) != CUDA_SUCCESS)
        return NULL;
    char text[UUID_TEXT_SIZE];
    uuid_format((const uint8_t *)uuid.bytes, text);
    void *device = NULL;
    if (nvml.device_by_uuid(text, &device) == 0)
        return device;
    memcpy(text, "MIG", 3); /* NOLINT(bugprone-not-null-terminated-result) */
    return nvml.device_by_uuid(text, &device) == 0 ? device : NULL;
}

int nvml_processes(int ordinal, struct nvml_process list[2 * TRACE_MAX_HOLDERS]) {
    SHIELDED;
    void *device = find_device(ordinal);
    unsigned count = TRACE_MAX_HOLDERS;
    if (!device || !nvml.processes || nvml.processes(device, &count, list) != 0 ||
        count > TRACE_MAX_HOLDERS)
        return -1;
    for (unsigned i = 0; i < count; i++)
        if (list[i].bytes == NVML_UNKNOWN)
            return -1;
    return (int)count;
}

uint64_t nvml_own_bytes(int ordinal) {
    struct nvml_process list[2 * TRACE_MAX_HOLDERS];
    int count = nvml_processes(ordinal, list);
    for (int i = 0; i < count; i++)
        if (list[i].pid == (unsigned)getpid())
            return list[i].bytes;
    return count < 0 ? NVML_UNKNOWN : 0;
}

uint64_t nvml_free_bytes(int ordinal) {
    void *device = find_device(ordinal);
    struct nvml_memory memory;
    return device && nvml.memory && nvml.memory(device, &memory) == 0 ? memory.free : NVML_UNKNOWN;
}
