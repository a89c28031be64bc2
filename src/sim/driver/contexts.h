/* The simulated driver's contexts. */
#pragma once

#include <cuda.h>
#include <stdbool.h>

#pragma GCC visibility push(hidden)

struct CUctx_st {
    int device;
    bool active;
    unsigned retains;
};

/* Why the thread's context cannot be used, or CUDA_SUCCESS. */
CUresult context_error(void);
/* The same for this one, which may be null. */
CUresult error_of_context(CUcontext context);
CUcontext current_context(void);
bool has_made_context(void);

#pragma GCC visibility pop
