/* Waits for vLLM to be imported. */
#pragma once

#include "record/process/loader.h"

/* As src/record/look_ups.c asks. It only watches, and so always returns NULL. */
dlsym_function vllm_look_up(void *handle, const char *symbol);
