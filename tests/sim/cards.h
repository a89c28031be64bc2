/* The simulated machine, whose settings docs/testing.md lists. Processes that name the same
 * SIMGPU_STATE file share it. */
#pragma once

#include "simgpu.h"

#include <cuda.h>
#include <stdbool.h>

#pragma GCC visibility push(hidden)

enum { MAX_CARDS = 16 };

int cards_count(void);
uint64_t cards_capacity(int place);
uint64_t cards_free(int place);
bool cards_take(int place, uint64_t bytes);
void cards_give_back(int place, uint64_t bytes);
bool cards_open_context(int ordinal);

/* The error that SIMGPU_FAIL asks of this call, or CUDA_SUCCESS. */
CUresult injected_error(const char *function);

/* -1 on a thread with no context. */
int current_card(void);

#pragma GCC visibility pop

#define FAIL_IF_ASKED()                                                                            \
    do {                                                                                           \
        CUresult injected = injected_error(__func__);                                              \
        if (injected)                                                                              \
            return injected;                                                                       \
    } while (0)
