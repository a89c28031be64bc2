/* Both pseudo-handles depend on who asks. This is built as a program and as a plug-in. */
#include "gpu.h"

static void say_where(const char *handle, const char *name, void *address) {
    Dl_info module;
    bool found = address && dladdr(address, &module);
    printf("%s %s %s\n", handle, name, found ? basename(module.dli_fname) : "nowhere");
}

int main(void) {
    static const char *const names[] = {"cuInit", "puts", "cuInit", "cudnnCreate"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        say_where("default", names[i], dlsym(RTLD_DEFAULT, names[i]));
        say_where("next", names[i], dlsym(RTLD_NEXT, names[i]));
    }
    use_gpu();
    allocate_with(dlsym(RTLD_DEFAULT, "cuMemAlloc_v2"), 1);
    allocate_with(dlsym(RTLD_NEXT, "cuMemAlloc_v2"), 2);
    return 0;
}
