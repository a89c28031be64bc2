/* The simulated driver's own count of memory, which tests use as an oracle. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { SIMGPU_HOST = -1, SIMGPU_MAX_PROCESSES = 256 };

/* Physical bytes that this process holds on a device, contexts aside, or has pinned. Pools and
 * graphs count for what they have reserved. Borrowed and managed memory do not count. */
uint64_t simgpu_bytes_held(int place);

uint64_t simgpu_managed_bytes(void);

/* The driver's own function of this exported name, whatever a preload would hand out. */
void *simgpu_function(const char *symbol);

/* NVML's view: physical cards, whatever CUDA_VISIBLE_DEVICES says. Each byte of a card's UUID is
 * its number plus one. */
enum simgpu_client {
    SIMGPU_COMPUTE,
    SIMGPU_GRAPHICS,
    SIMGPU_COMPUTE_AND_GRAPHICS,
    SIMGPU_MPS_CLIENT,
    SIMGPU_MPS_SERVER,
    SIMGPU_UNLISTED,
};
struct simgpu_user {
    int pid, thread; /* the thread that first used the driver */
    int container;   /* its SIMHOST_CONTAINER, or 0 */
    enum simgpu_client client;
    uint64_t bytes;
};
/* With SIMGPU_MIG each card is one MIG instance, whose UUID's bytes are this much higher. */
enum { SIMGPU_INSTANCE = 0x80 };
bool simgpu_is_mig(void);
int simgpu_card_count(void);
uint64_t simgpu_card_capacity(int card);
uint64_t simgpu_card_free(int card);
unsigned simgpu_card_users(int card, struct simgpu_user users[SIMGPU_MAX_PROCESSES]);
