/* The simulated driver's copies and fills. */
#pragma once

#include <stddef.h>

/* The most bytes that this thread really copies. Callers outside the driver may change it. */
size_t *simgpu_copy_limit(void);
