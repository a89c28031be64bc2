/* The stand-in runtime's devices and their settings. */
#pragma once

#include <cuda.h>

CUresult cudaDeviceGetAttribute(int *value, CUdevice_attribute attribute, int ordinal);
