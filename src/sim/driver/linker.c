/* The simulated driver's linker of device code. Code is never read, so its product is empty. */
#include "sim/driver/entry.h"

static char empty_image[64];

CUresult cuLinkCreate(unsigned count, CUjit_option *options, void **values, CUlinkState *state) {
    *state = (CUlinkState)empty_image;
    return CUDA_SUCCESS;
}

CUresult cuLinkAddData(CUlinkState state, CUjitInputType type, void *data, size_t bytes,
                       const char *name, unsigned count, CUjit_option *options, void **values) {
    return CUDA_SUCCESS;
}

CUresult cuLinkAddFile(CUlinkState state, CUjitInputType type, const char *path, unsigned count,
                       CUjit_option *options, void **values) {
    return CUDA_SUCCESS;
}

CUresult cuLinkComplete(CUlinkState state, void **image, size_t *bytes) {
    *image = empty_image;
    if (bytes)
        *bytes = sizeof empty_image;
    return CUDA_SUCCESS;
}

CUresult cuLinkDestroy(CUlinkState state) { return CUDA_SUCCESS; }
