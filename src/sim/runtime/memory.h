/* The stand-in runtime's memory. */
#pragma once

#include <cuda.h>

CUresult cudaMalloc(void **address, size_t bytes);
CUresult cudaFree(void *address);
