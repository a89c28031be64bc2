/* The simulated NVML's lists of the processes on a card. */
#include "sim/aliases.h"
#include "sim/driver/cards.h"
#include "sim/nvml/cards.h"

#include <stdlib.h>
#include <string.h>

struct process {
    unsigned pid;
    unsigned long long bytes;
    unsigned gpu_instance, compute_instance;
};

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

ALIAS(nvmlDeviceGetComputeRunningProcesses_v2, nvmlDeviceGetComputeRunningProcesses_v3);
ALIAS(nvmlDeviceGetGraphicsRunningProcesses_v2, nvmlDeviceGetGraphicsRunningProcesses_v3);
ALIAS(nvmlDeviceGetMPSComputeRunningProcesses_v2, nvmlDeviceGetMPSComputeRunningProcesses_v3);
