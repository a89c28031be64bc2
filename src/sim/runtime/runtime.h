/* How the stand-in runtime's files reach the driver. */
#pragma once

#include <cuda.h>
#include <cudaTypedefs.h>
#include <cuda_runtime_api.h>

#pragma GCC visibility push(hidden)

void *resolve(const char *name, int version);
/* Makes the primary context of the thread's device current. */
CUresult enter_context(void);
/* Keeps an error for cudaGetLastError. */
cudaError_t remembered(CUresult status);

#pragma GCC visibility pop

#define DRIVER(name, version)                                                                      \
    ({                                                                                             \
        static void *_Atomic function;                                                             \
        if (!function)                                                                             \
            function = resolve(#name, version);                                                    \
        (PFN_##name##_v##version) function;                                                        \
    })

#define IN_CONTEXT(call) remembered(enter_context() ?: (call))
