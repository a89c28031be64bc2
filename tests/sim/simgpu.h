/* The simulated driver's own count of memory, which tests use as an oracle. */
#pragma once

#include <stdint.h>

enum { SIMGPU_HOST = -1 };

/* Bytes that this process holds on a device, its context aside, or has pinned. */
uint64_t simgpu_bytes_held(int place);

/* The driver's own function of this exported name, whatever a preload would hand out. */
void *simgpu_function(const char *symbol);
