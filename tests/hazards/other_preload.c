/* Another tool that hooks dlsym and cuMemAlloc_v2, as GPU sharing layers do. */
#include "gpu.h"

typedef void *(*dlsym_function)(void *, const char *);

static dlsym_function next_dlsym(void) {
    static dlsym_function next;
    if (!next)
        next = ((dlsym_function)dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.2.5"))(RTLD_NEXT, "dlsym");
    return next;
}

CUresult cuMemAlloc_v2(CUdeviceptr *address, size_t bytes) {
    PFN_cuMemAlloc_v3020 next = next_dlsym()(RTLD_NEXT, "cuMemAlloc_v2");
    printf("saw %zu\n", bytes / MIB);
    return next(address, bytes);
}

void *dlsym(void *handle, const char *name) {
    if (handle != RTLD_NEXT && strcmp(name, "cuMemAlloc_v2") == 0)
        return cuMemAlloc_v2;
    return next_dlsym()(handle, name);
}
