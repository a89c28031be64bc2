/* As with a real driver, a destroyed context's handle is used again. */
#include "sim/driver/contexts.h"

#include "sim/driver/blocks.h"
#include "sim/driver/cards.h"
#include "sim/driver/entry.h"

#include <signal.h>
#include <stdlib.h>

enum { MAX_PRIVATE = 256, MAX_DEPTH = 32 };

static struct CUctx_st primaries[MAX_CARDS], privates[MAX_PRIVATE];
static __thread CUcontext stack[MAX_DEPTH];
static __thread int depth;
static _Atomic bool has_made_one;

bool has_made_context(void) { return has_made_one; }

CUcontext current_context(void) { return depth ? stack[depth - 1] : NULL; }

CUresult error_of_context(CUcontext context) {
    if (!context)
        return CUDA_ERROR_INVALID_CONTEXT;
    return context->active ? CUDA_SUCCESS : CUDA_ERROR_CONTEXT_IS_DESTROYED;
}

CUresult context_error(void) { return error_of_context(current_context()); }

/* A real context takes a good part of a second to make, in which other processes come and go. With
 * SIMGPU_STOP_IN_CONTEXT a test decides what happens meanwhile, and sends SIGCONT. */
static bool open_context(CUdevice device) {
    if (getenv("SIMGPU_STOP_IN_CONTEXT"))
        (void)raise(SIGSTOP);
    bool fits = cards_open_context(device);
    if (getenv("SIMGPU_STOP_IN_CONTEXT"))
        (void)raise(SIGSTOP);
    return fits;
}

static CUresult activate(CUcontext context, CUdevice device) {
    if (!context->active && !open_context(device))
        return CUDA_ERROR_OUT_OF_MEMORY;
    context->device = device;
    context->active = true;
    has_made_one = true;
    return CUDA_SUCCESS;
}

static void deactivate(CUcontext context) {
    if (!context->active)
        return;
    blocks_free_all_of(context);
    cards_close_context(context->device);
    context->active = false;
}

static CUresult push(CUcontext context) {
    if (!context || depth == MAX_DEPTH)
        return CUDA_ERROR_INVALID_VALUE;
    stack[depth++] = context;
    return CUDA_SUCCESS;
}

static CUresult create(CUcontext *made, CUdevice device) {
    if (!cards_exist(device))
        return CUDA_ERROR_INVALID_DEVICE;
    for (CUcontext context = privates; depth < MAX_DEPTH && context < privates + MAX_PRIVATE;
         context++)
        if (!context->active) {
            TRY(activate(context, device));
            *made = context;
            return push(context);
        }
    return CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult cuCtxCreate_v2(CUcontext *context, unsigned flags, CUdevice device) {
    ENTER;
    return create(context, device);
}

CUresult cuCtxCreate_v3(CUcontext *context, CUexecAffinityParam *affinities, int count,
                        unsigned flags, CUdevice device) {
    ENTER;
    return create(context, device);
}

#if CUDA_VERSION >= 12050
CUresult cuCtxCreate_v4(CUcontext *context, CUctxCreateParams *parameters, unsigned flags,
                        CUdevice device) {
    ENTER;
    return create(context, device);
}
#endif

CUresult cuCtxDestroy_v2(CUcontext context) {
    ENTER_DESPITE_STICKY_ERROR;
    if (error_of_context(context) || context == &primaries[context->device])
        return CUDA_ERROR_INVALID_CONTEXT;
    deactivate(context);
    depth -= context == current_context();
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) {
    ENTER_DESPITE_STICKY_ERROR;
    if (!cards_exist(device))
        return CUDA_ERROR_INVALID_DEVICE;
    TRY(activate(&primaries[device], device));
    primaries[device].retains++;
    *context = &primaries[device];
    return CUDA_SUCCESS;
}

static CUresult release(CUdevice device) {
    if (!cards_exist(device))
        return CUDA_ERROR_INVALID_DEVICE;
    if (!primaries[device].retains)
        return CUDA_ERROR_INVALID_CONTEXT;
    if (--primaries[device].retains == 0)
        deactivate(&primaries[device]);
    return CUDA_SUCCESS;
}

/* The retain count is left alone. */
static CUresult reset(CUdevice device) {
    if (!cards_exist(device))
        return CUDA_ERROR_INVALID_DEVICE;
    deactivate(&primaries[device]);
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device) {
    ENTER_DESPITE_STICKY_ERROR;
    return release(device);
}

CUresult cuDevicePrimaryCtxRelease_v2(CUdevice device) {
    ENTER_DESPITE_STICKY_ERROR;
    return release(device);
}

CUresult cuDevicePrimaryCtxReset(CUdevice device) {
    ENTER_DESPITE_STICKY_ERROR;
    return reset(device);
}

CUresult cuDevicePrimaryCtxReset_v2(CUdevice device) {
    ENTER_DESPITE_STICKY_ERROR;
    return reset(device);
}

CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned *flags, int *is_active) {
    LOCKED;
    *flags = 0;
    *is_active = cards_exist(device) && primaries[device].active;
    return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent_v2(CUcontext context) { return push(context); }

CUresult cuCtxPopCurrent_v2(CUcontext *context) {
    if (!depth)
        return CUDA_ERROR_INVALID_CONTEXT;
    if (context)
        *context = current_context();
    depth--;
    return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext context) {
    depth -= depth > 0;
    return context ? push(context) : CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext *context) {
    *context = current_context();
    return CUDA_SUCCESS;
}

CUresult cuCtxGetDevice_v2(CUdevice *device, CUcontext context) {
    LOCKED;
    context = context ?: current_context();
    *device = context ? context->device : -1;
    return error_of_context(context);
}

CUresult cuCtxGetDevice(CUdevice *device) { return cuCtxGetDevice_v2(device, NULL); }
