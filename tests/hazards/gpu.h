/* What these programs share. Status 99 means that a test's own premise failed. */
#pragma once

#include <cuda.h>
#include <cudaTypedefs.h>
#include <dlfcn.h>
#include <err.h>
#include <errno.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MIB ((size_t)1 << 20)
#define REQUIRE(condition) ((condition) ? (void)0 : errx(99, "failed: %s", #condition))

static inline void use_gpu(void) {
    CUcontext context = NULL;
    REQUIRE(!cuInit(0) && !cuDevicePrimaryCtxRetain(&context, 0) && !cuCtxSetCurrent(context));
}

static inline CUdeviceptr allocate_with(PFN_cuMemAlloc_v3020 function, size_t mib) {
    CUdeviceptr address = 0;
    REQUIRE(function(&address, mib * MIB) == CUDA_SUCCESS);
    return address;
}

static inline CUdeviceptr allocate(size_t mib) { return allocate_with(cuMemAlloc, mib); }

struct c10_device {
    int8_t type, index;
};
void c10_report_block(
    void *address, int64_t bytes, size_t allocated, size_t reserved,
    struct c10_device device) __asm__("_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE");
void c10_report_oom(
    int64_t bytes, size_t allocated, size_t reserved,
    struct c10_device device) __asm__("_ZN3c1027reportOutOfMemoryToProfilerElmmNS_6DeviceE");
