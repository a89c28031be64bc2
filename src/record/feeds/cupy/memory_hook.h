/* Records what CuPy's pools hand out, take back and refuse. */
#pragma once

#include "record/python/python_api.h"

/* An object with the methods of cupy.cuda.MemoryHook, or NULL. */
object *cupy_memory_hook_new(void);
