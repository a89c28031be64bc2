/* How the stand-in runtime reaches the driver.
 *
 * One library serves programs built for any CUDA, so it uses none of the runtime's headers. The
 * runtime's handles, enumerations and error codes have the values of the driver's. */
#pragma once

#include "sim/aliases.h"

#include <cuda.h>
#include <cudaTypedefs.h>

CUresult cudaGetDevice(int *ordinal);
CUresult cudaSetDevice(int ordinal);

#pragma GCC visibility push(hidden)

void *resolve(const char *name, int version);
CUresult start_driver(void);
/* Makes the primary context of the thread's device current. */
CUresult enter_context(void);
/* The most bytes that a copy by this thread really moves. */
size_t copy_limit(void);
/* Keeps an error for cudaGetLastError. */
CUresult remembered(CUresult status);

#pragma GCC visibility pop

#define DRIVER(name, version)                                                                      \
    ({                                                                                             \
        static void *_Atomic function;                                                             \
        if (!function)                                                                             \
            function = resolve(#name, version);                                                    \
        (PFN_##name##_v##version) function;                                                        \
    })

#define IN_CONTEXT(call) remembered(enter_context() ?: (call))

/* The runtime has a second name for programs that are built with a default stream for each thread.
 * Work takes no time, so the same function serves. */
#define PTSZ(name) ALIAS(name, name##_ptsz)
#define PTDS(name) ALIAS(name, name##_ptds)

/* For a call that changes nothing that is simulated. */
#define SUCCEEDS(name)                                                                             \
    CUresult name(void) { return CUDA_SUCCESS; }
