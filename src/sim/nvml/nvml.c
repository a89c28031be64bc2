/* As much of NVML as PyTorch and the recorder use. A CUDA install may lack nvml.h. A device's
 * handle is the number of its physical card, plus one, plus SIMGPU_INSTANCE for a MIG instance. */
#include "sim/driver/cards.h"

#include <cuda.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    NVML_SUCCESS = 0,
    NVML_ERROR_INVALID_ARGUMENT = 2,
    NVML_ERROR_NOT_SUPPORTED = 3,
    NVML_ERROR_NO_PERMISSION = 4,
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

/* nvml.h: in MIG mode a whole card answers only a privileged caller, and an instance anyone. */
static int open_card(void *device, int *card) {
    uintptr_t number = (uintptr_t)device & ~(uintptr_t)SIMGPU_INSTANCE;
    if (number < 1 || number > (uintptr_t)simgpu_card_count())
        return NVML_ERROR_INVALID_ARGUMENT;
    *card = (int)number - 1;
    return simgpu_is_mig() && number == (uintptr_t)device ? NVML_ERROR_NO_PERMISSION : NVML_SUCCESS;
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

static bool is_uuid(const char *uuid, const char *kind, unsigned byte) {
    char own[64];
    unsigned pair = 0x0101U * byte;
    (void)snprintf(own, sizeof own, "%s-%04x%04x-%04x-%04x-%04x-%04x%04x%04x", kind, pair, pair,
                   pair, pair, pair, pair, pair, pair);
    return strcmp(own, uuid) == 0;
}

/* nvml.h: this takes an instance's UUID too, which is written with MIG- in front. */
int nvmlDeviceGetHandleByUUID(const char *uuid, void **device) {
    if (getenv("SIMGPU_SHOW_LOOK_UPS"))
        (void)fprintf(stderr, "NVML looks up %s\n", uuid);
    for (unsigned number = 1; number <= (unsigned)simgpu_card_count(); number++) {
        bool is_instance = simgpu_is_mig() && is_uuid(uuid, "MIG", number + SIMGPU_INSTANCE);
        if (is_instance || is_uuid(uuid, "GPU", number)) {
            *device = (void *)(uintptr_t)(number + (is_instance ? SIMGPU_INSTANCE : 0));
            return NVML_SUCCESS;
        }
    }
    return NVML_ERROR_NOT_FOUND;
}

int nvmlDeviceGetMemoryInfo(void *device, struct memory *memory) {
    int card = 0, error = open_card(device, &card);
    if (error)
        return error;
    uint64_t total = simgpu_card_capacity(card), left = simgpu_card_free(card);
    *memory = (struct memory){total, left, total - left};
    return NVML_SUCCESS;
}

int nvmlDeviceGetName(void *device, char *name, unsigned size) {
    return (int)cuDeviceGetName(name, (int)size, 0);
}

int nvmlDeviceGetCudaComputeCapability(void *device, int *major, int *minor) {
    cuDeviceGetAttribute(major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 0);
    cuDeviceGetAttribute(minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 0);
    return NVML_SUCCESS;
}

static bool is_set_to(const char *setting, const char *value) {
    return strcmp(getenv(setting) ?: "", value) == 0;
}

/* Older drivers give a container the host's pids: NVIDIA/nvidia-docker#1483. Newer ones give the
 * thread that opened the driver, by its id in the caller's namespace, and leave out a process that
 * has none there: os_get_pid_info and os_find_ns_pid in NVIDIA/open-gpu-kernel-modules. 560.35 then
 * gives a size of 0: Project-HAMi/HAMi-core#112. */
static bool is_seen_as(struct simgpu_user user, struct process *process) {
    enum { PAST_ANY_PID = 1 << 22 };
    long container = strtol(getenv("SIMHOST_CONTAINER") ?: "0", NULL, 10);
    bool is_unsized = is_set_to("SIMGPU_PIDS", "container-unsized");
    *process = (struct process){(unsigned)user.pid, user.bytes, ~0U, ~0U}; /* no MIG ids */
    if (container && (is_unsized || is_set_to("SIMGPU_PIDS", "container"))) {
        process->pid = (unsigned)user.thread;
        process->bytes = is_unsized ? 0 : user.bytes;
        return user.container == container;
    }
    process->pid += (unsigned)user.container * PAST_ANY_PID;
    return true;
}

/* NVIDIA's manual of MPS says that NVML shows the server in place of its clients, and nvml.h that
 * from Volta on they have a list of their own. SIMGPU_MPS is `server`, `clients` or `both`. */
static void charge_mps_server(struct simgpu_user *users, unsigned count) {
    uint64_t bytes = 0;
    for (unsigned i = 0; i < count; i++)
        bytes += users[i].client == SIMGPU_MPS_CLIENT ? users[i].bytes : 0;
    for (unsigned i = 0; i < count; i++)
        users[i].bytes += users[i].client == SIMGPU_MPS_SERVER ? bytes : 0;
}

/* `clients` has a bit for each enum simgpu_client that is in the list. */
static int list(void *device, unsigned clients, unsigned *count, struct process *processes) {
    int card = 0, error = open_card(device, &card);
    if (error)
        return error;
    struct simgpu_user users[SIMGPU_MAX_PROCESSES];
    unsigned room = *count, user_count = simgpu_card_users(card, users);
    if (is_set_to("SIMGPU_MPS", "server") || is_set_to("SIMGPU_MPS", "both"))
        charge_mps_server(users, user_count);
    *count = 0;
    for (unsigned i = 0; i < user_count; i++) {
        struct process process;
        if ((clients >> users[i].client & 1) && is_seen_as(users[i], &process) && (*count)++ < room)
            processes[*count - 1] = process;
    }
    return *count > room ? NVML_ERROR_INSUFFICIENT_SIZE : NVML_SUCCESS;
}

/* nvml.h: graphics applications are not in this list. */
int nvmlDeviceGetComputeRunningProcesses_v2(void *device, unsigned *count,
                                            struct process *processes) {
    return list(device,
                1 << SIMGPU_COMPUTE | 1 << SIMGPU_COMPUTE_AND_GRAPHICS | 1 << SIMGPU_MPS_SERVER,
                count, processes);
}

int nvmlDeviceGetGraphicsRunningProcesses_v2(void *device, unsigned *count,
                                             struct process *processes) {
    return list(device, 1 << SIMGPU_GRAPHICS | 1 << SIMGPU_COMPUTE_AND_GRAPHICS, count, processes);
}

int nvmlDeviceGetMPSComputeRunningProcesses_v2(void *device, unsigned *count,
                                               struct process *processes) {
    return list(device, is_set_to("SIMGPU_MPS", "server") ? 0 : 1 << SIMGPU_MPS_CLIENT, count,
                processes);
}

/* Only PyTorch asks, for a sentence in its message. Its handle is the whole card's, so on MIG it is
 * refused: pytorch/pytorch#112377. */
int nvmlDeviceGetComputeRunningProcesses(void *device, unsigned *count, void *processes) {
    *count = 0;
    return open_card(device, &(int){0});
}

int nvmlDeviceGetGpuFabricInfoV(void) { return NVML_SUCCESS; }
int nvmlDeviceGetNvLinkRemoteDeviceType(void) { return NVML_ERROR_NOT_SUPPORTED; }
int nvmlDeviceGetNvLinkRemotePciInfo_v2(void) { return NVML_ERROR_NOT_SUPPORTED; }
