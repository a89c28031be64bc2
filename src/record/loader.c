#include "record/loader.h"

#include "record/paths.h"

#include <dlfcn.h>
#include <errno.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdint.h>
#include <string.h>

/* The linker defines these at the two ends of this library's code. */
extern const char __ehdr_start[] __attribute__((visibility("hidden")));
extern const char etext[] __attribute__((visibility("hidden")));

bool loader_is_ours(const void *address) {
    return (uintptr_t)address >= (uintptr_t)__ehdr_start && (uintptr_t)address < (uintptr_t)etext;
}

dlsym_function loader_next_dlsym(void) {
    static _Atomic dlsym_function next;
    dlsym_function found = next;
    if (!found) {
        /* The versioned look-up skips a later preload's dlsym; the second one finds it. */
        dlsym_function libc = (dlsym_function)dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.2.5");
        next = found = (dlsym_function)libc(RTLD_NEXT, "dlsym");
    }
    return found;
}

void *loader_find(void *handle, const char *name) {
    void *address = loader_next_dlsym()(handle, name);
    if (!address)
        dlerror();
    return loader_is_ours(address) ? NULL : address;
}

void *loader_find_in(const char *loaded_library, const char *name) {
    void *handle = dlopen(loaded_library, RTLD_LAZY | RTLD_NOLOAD);
    if (!handle) {
        dlerror();
        return NULL;
    }
    /* On success the handle stays open, so that the address stays valid. */
    void *address = loader_find(handle, name);
    if (!address)
        dlclose(handle);
    return address;
}

RARE_PATH void *loader_find_original(const char *name, const char *usual_library,
                                     const void *caller) {
    int saved_errno = errno;
    void *address = loader_find(RTLD_NEXT, name);
    if (!address)
        address = loader_find_in(usual_library, name);
    Dl_info module;
    if (!address && dladdr(caller, &module))
        address = loader_find_in(module.dli_fname, name);
    errno = saved_errno;
    return address;
}

void *loader_open(const char *name) {
    void *library = dlopen(name, RTLD_NOW | RTLD_LOCAL);
    if (!library)
        dlerror();
    return library;
}

RARE_PATH void loader_publish(struct published *result, const void *value) {
    int expected = UNPUBLISHED;
    if (atomic_compare_exchange_strong(&result->state, &expected, BEING_COPIED)) {
        memcpy(result->storage, value, result->size);
        result->state = PUBLISHED;
    }
    while (result->state != PUBLISHED)
        sched_yield();
}
