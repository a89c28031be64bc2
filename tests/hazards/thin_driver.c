/* Like WSL's libcuda.so.1, this only loads REAL_DRIVER and forwards to it. It finds each function
 * with dlsym or, if THIN_ROUTE says so, with the resolver. */
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

/* No forwarded function has more arguments, or any that is not passed as an integer. */
typedef int (*function)(long, long, long, long, long);

static function find(const char *symbol, const char *name) {
    void *driver = dlopen(getenv("REAL_DRIVER"), RTLD_NOW | RTLD_LOCAL);
    if (strcmp(getenv("THIN_ROUTE") ?: "", "resolver") != 0)
        return dlsym(driver, symbol);
    function found = NULL, resolve = dlsym(driver, "cuGetProcAddress_v2");
    resolve((long)name, (long)&found, 12000, 0, 0);
    return found;
}

#define FORWARD(name, suffix)                                                                      \
    int name##suffix(long a, long b, long c, long d, long e) {                                     \
        return find(#name #suffix, #name)(a, b, c, d, e);                                          \
    }
FORWARD(cuInit, )
FORWARD(cuGetProcAddress, _v2)
FORWARD(cuDevicePrimaryCtxRetain, )
FORWARD(cuCtxSetCurrent, )
FORWARD(cuCtxGetDevice, )
FORWARD(cuDeviceGet, )
FORWARD(cuMemAlloc, _v2)
FORWARD(cuMemFree, _v2)
