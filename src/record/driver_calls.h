/* What each hooked driver function means. `real` is the function that the wrapper replaced. */
#pragma once

#include "record/hook_table.h"

#include <cuda.h>
#include <cudaTypedefs.h>

#define DECLARE_HANDLER(symbol, name, since, parameters, arguments)                                \
    CUresult on_##symbol(PFN_##name##_v##since real, UNPACK parameters);
DRIVER_HOOKS(DECLARE_HANDLER)
#undef DECLARE_HANDLER
