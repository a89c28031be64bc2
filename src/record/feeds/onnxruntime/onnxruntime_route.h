/* Begins to watch onnxruntime as it loads its CUDA provider. */
#pragma once

#include "record/process/loader.h"

/* As src/record/look_ups.c asks. */
dlsym_function onnxruntime_look_up(void *handle, const char *symbol);
