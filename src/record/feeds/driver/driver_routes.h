/* Puts a wrapper on each of the three routes to the driver: link time, dlsym and the resolver. */
#pragma once

#include "record/process/loader.h"

/* As src/record/look_ups.c asks. */
dlsym_function driver_look_up(void *handle, const char *symbol);
