#include "record/process/loader.h"

#include "record/arch/arch.h"
#include "record/process/paths.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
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

const char *loader_path_of(void *handle) {
    struct link_map *binary = NULL;
    return dlinfo(handle, RTLD_DI_LINKMAP, &binary) == 0 ? binary->l_name : "";
}

/* The versioned look-up skips any preload's dlsym. */
static dlsym_function libc_dlsym(void) {
    static _Atomic dlsym_function libc;
    if (!libc)
        libc = (dlsym_function)dlvsym(RTLD_NEXT, "dlsym", FIRST_GLIBC);
    return libc;
}

dlsym_function loader_next_dlsym(void) {
    static _Atomic dlsym_function next;
    if (!next)
        next = (dlsym_function)libc_dlsym()(RTLD_NEXT, "dlsym");
    return next;
}

static void *find_with(dlsym_function find, void *handle, const char *name) {
    void *address = find(handle, name);
    if (!address)
        dlerror();
    return loader_is_ours(address) ? NULL : address;
}

static dlsym_function dlsym_in_front(void) {
    return (dlsym_function)find_with(libc_dlsym(), RTLD_DEFAULT, "dlsym");
}

const char *loader_preload_in_front(void) {
    dlsym_function in_front = dlsym_in_front();
    Dl_info binary;
    return in_front && dladdr((void *)in_front, &binary) ? binary.dli_fname : NULL;
}

static dlsym_function programs_dlsym(void) { return dlsym_in_front() ?: loader_next_dlsym(); }

/* Another preload's dlsym would answer a pseudo-handle from its own place, and so skip itself. */
void *loader_find(void *handle, const char *name) {
    bool is_pseudo = handle == RTLD_NEXT || handle == RTLD_DEFAULT;
    return find_with(is_pseudo ? libc_dlsym() : programs_dlsym(), handle, name);
}

static void *find_in_with(dlsym_function find, const char *loaded_library, const char *name) {
    void *handle = dlopen(loaded_library, RTLD_LAZY | RTLD_NOLOAD);
    if (!handle) {
        dlerror();
        return NULL;
    }
    /* On success the handle stays open, so that the address stays valid. */
    void *address = find_with(find, handle, name);
    if (!address)
        dlclose(handle);
    return address;
}

void *loader_find_in(const char *loaded_library, const char *name) {
    return find_in_with(programs_dlsym(), loaded_library, name);
}

RARE_PATH void *loader_find_original(const char *name, const char *usual_library,
                                     const void *caller) {
    int saved_errno = errno;
    void *address = loader_find(RTLD_NEXT, name);
    if (!address)
        address = find_in_with(libc_dlsym(), usual_library, name);
    Dl_info binary;
    if (!address && dladdr(caller, &binary))
        address = find_in_with(libc_dlsym(), binary.dli_fname, name);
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
