/* Has every pool of CuPy's call a memory hook of ours, on every thread. */
#pragma once

#include "record/process/loader.h"

/* As src/record/look_ups.c asks. */
dlsym_function cupy_look_up(void *handle, const char *symbol);
