/* The limit that the environment puts on CuPy's pools. */
#pragma once

#include "load/process.h"

#define CUPY_LIMIT_VARIABLE "CUPY_GPU_MEMORY_LIMIT"

/* In bytes; 0 if the variable sets none. */
uint64_t cupy_limit_from_environment(const struct process *process, int device);
