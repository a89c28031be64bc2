/* Probes for the driver and lets it go, again and again, before it uses it. */
#include "gpu.h"

#include <sys/mman.h>

int main(void) {
    for (int loads = 1;; loads++) {
        void *driver = dlopen("libcuda.so.1", RTLD_NOW), *resolved = NULL;
        REQUIRE(driver);
        PFN_cuMemAlloc_v3020 found = dlsym(driver, "cuMemAlloc_v2");
        PFN_cuGetProcAddress_v12000 resolve = dlsym(driver, "cuGetProcAddress_v2");
        REQUIRE(!resolve("cuMemAlloc", &resolved, 12000, 0, NULL));
        PFN_cuDevicePrimaryCtxRetain_v7000 retain = dlsym(driver, "cuDevicePrimaryCtxRetain");
        PFN_cuCtxSetCurrent_v4000 set_current = dlsym(driver, "cuCtxSetCurrent");
        if (loads == 20) {
            CUcontext context = NULL;
            REQUIRE(!retain(&context, 0) && !set_current(context));
            allocate_with(found, 1);
            allocate_with(resolved, 2);
            return 0;
        }
        /* Taking its first page proves that it has gone, and sends the next load elsewhere. */
        Dl_info module;
        REQUIRE(dladdr(set_current, &module) && !dlclose(driver));
        REQUIRE(mmap(module.dli_fbase, 1, PROT_NONE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0) == module.dli_fbase);
    }
}
