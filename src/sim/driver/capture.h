/* The simulated driver's stream capture. */
#pragma once

#include <cuda.h>
#include <stdbool.h>

#pragma GCC visibility push(hidden)

/* Fails, and spoils the capture, if one forbids this thread to make an unsafe call. */
CUresult unsafe_call_error(void);
/* The unfinished capture with this id, or null. */
CUgraph capture_with_id(uint64_t id);

#pragma GCC visibility pop
