/* Allocates by each route to the driver, and frees the first allocation. */
#include "gpu.h"

int main(void) {
    void *driver = dlopen("libcuda.so.1", RTLD_NOW), *resolved = NULL;
    PFN_cuGetProcAddress_v12000 resolve = dlsym(driver, "cuGetProcAddress_v2");
    use_gpu();
    CUdeviceptr first = allocate(1);
    allocate_with(dlsym(driver, "cuMemAlloc_v2"), 2);
    REQUIRE(!resolve("cuMemAlloc", &resolved, 12000, 0, NULL));
    allocate_with(resolved, 3);
    return cuMemFree(first);
}
