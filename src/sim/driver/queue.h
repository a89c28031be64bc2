/* When work is done. It takes no time, unless SIMGPU_KERNEL_MS gives each kernel some. All of a
 * process's streams are then one queue. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#pragma GCC visibility push(hidden)

void queue_add_kernel(void);
/* The moment at which all the work so far is done. */
uint64_t queue_end(void);
bool queue_has_reached(uint64_t moment);
/* Lets go of the driver's lock meanwhile. */
void queue_wait_for(uint64_t moment);

#pragma GCC visibility pop
