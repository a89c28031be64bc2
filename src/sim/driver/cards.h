/* The simulated machine, whose settings docs/internals/simulator.md lists. Processes that name the
 * same SIMGPU_STATE file share it. A place is a CUDA ordinal or SIMGPU_HOST. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* What begins with simgpu_ is exported, for NVML and as the tests' oracle. */

enum { SIMGPU_HOST = -1, SIMGPU_MAX_PROCESSES = 256 };

/* Physical bytes that this process holds on a device, contexts aside, or has pinned. Pools and
 * graphs count for what they have reserved. Borrowed and managed memory do not count. */
uint64_t simgpu_bytes_held(int place);

uint64_t simgpu_managed_bytes(void);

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

#pragma GCC visibility push(hidden)

enum { MAX_CARDS = 16 };

int cards_count(void);
bool cards_exist(int ordinal);
int cards_physical(int ordinal);
bool cards_take(int place, uint64_t bytes);
void cards_give_back(int place, uint64_t bytes);
void cards_add_managed(int64_t bytes);
bool cards_open_context(int ordinal);
void cards_close_context(int ordinal);

#pragma GCC visibility pop
