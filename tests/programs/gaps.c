/* A driver from the future, and with -DCALLER a program that asks it for new variants. */
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#ifdef CALLER
#include <cuda.h>

int main(void) {
    void *future = dlopen("libfuture.so", RTLD_NOW);
    int (*resolve)(const char *, void **, int, uint64_t, void *) =
        dlsym(future, "cuGetProcAddress_v2");
    int (*by_resolver)(void) = NULL, (*by_name)(void) = dlsym(future, "cuMemFree_v9");
    resolve("cuMemAllocManaged", (void **)&by_resolver, 19000, 0, NULL);
    printf("%d %d\n", by_resolver(), by_name());
    return cuInit(0) || cuDevicePrimaryCtxRetain(&(CUcontext){NULL}, 0);
}
#else
int cuMemAllocManaged_v9(void) { return 41; }
int cuMemFree_v9(void) { return 42; }

int cuGetProcAddress_v2(const char *name, void **function) {
    *function = strcmp(name, "cuMemAllocManaged") == 0 ? (void *)cuMemAllocManaged_v9 : NULL;
    return 0;
}
#endif
