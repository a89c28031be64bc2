/* Memory that belongs to a context. */
#pragma once

#include "sim/driver/blocks.h"

#pragma GCC visibility push(hidden)

/* Adds a block that the current context owns. */
CUresult block_allocate(enum kind kind, size_t bytes, CUdeviceptr *address);

#pragma GCC visibility pop
