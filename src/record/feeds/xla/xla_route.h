/* Gives jaxlib a copy of PJRT's table with hooks in it. */
#pragma once

#include "record/process/loader.h"

/* As src/record/look_ups.c asks. */
dlsym_function xla_look_up(void *handle, const char *symbol);
