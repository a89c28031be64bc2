/* The simulated driver's devices. */
#pragma once

#include <cuda.h>
#include <stdbool.h>

#pragma GCC visibility push(hidden)

int driver_version(void);
CUresult place_of(CUmemLocation location, int *place);

#pragma GCC visibility pop
