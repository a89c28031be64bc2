/* The simulated machine, whose settings docs/internals/simulator.md lists. Processes that name the
 * same SIMGPU_STATE file share it. A place is a CUDA ordinal or SIMGPU_HOST. */
#pragma once

#include "sim/simgpu.h"

#include <stdbool.h>

#pragma GCC visibility push(hidden)

enum { MAX_CARDS = 16 };

int cards_count(void);
bool cards_exist(int ordinal);
int cards_physical(int ordinal);
bool cards_take(int place, uint64_t bytes);
void cards_give_back(int place, uint64_t bytes);
bool cards_open_context(int ordinal);
void cards_close_context(int ordinal);

#pragma GCC visibility pop
