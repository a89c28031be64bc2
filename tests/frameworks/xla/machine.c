/* Preloaded to give JAX what the simulator leaves to a real installation. */
#include <dlfcn.h>
#include <string.h>

/* Without NVIDIA's control device, JAX never tries CUDA. */
static int look_at(const char *path, void *status) {
    int (*next)(const char *, void *) = dlsym(RTLD_NEXT, "stat64");
    return next(strcmp(path, "/dev/nvidiactl") == 0 ? "/dev/null" : path, status);
}

int stat64(const char *path, void *status) { return look_at(path, status); }

/* What a Python that was built for a glibc before 2.33 calls. */
int versioned_stat(int version, const char *path, void *status) __asm__("__xstat64");
int versioned_stat(int version, const char *path, void *status) { return look_at(path, status); }
