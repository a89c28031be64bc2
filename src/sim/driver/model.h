/* The model of card that is simulated: SIMGPU_NAME, SIMGPU_CAPABILITY and SIMGPU_SMS, and the
 * attributes that follow from them. */
#pragma once

#include <cuda.h>

#pragma GCC visibility push(hidden)

const char *model_name(void);
/* 0 for what the card lacks. */
int model_attribute(CUdevice_attribute attribute);

#pragma GCC visibility pop
