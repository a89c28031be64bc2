/* Puts a wrapper on each of the three routes to the driver: link time, dlsym and the resolver. */
#include "record/driver_calls.h"
#include "record/loader.h"
#include "record/notice.h"

#include <dlfcn.h>
#include <stdatomic.h>
#include <string.h>

/* One name can stand for several functions at once, as in WSL's two-layer driver. Each gets a
 * slot, and each slot has its own wrapper. */
enum { SLOT_COUNT = 4 };

struct hook {
    const char *symbol;
    const char *name;
    int since;
    void *_Atomic *originals;
    void *wrappers[SLOT_COUNT];
};

#define DEFINE_SLOT(wrapper, handler, original, type, parameters, arguments)                       \
    static CUresult wrapper parameters { return handler((type)(original), UNPACK arguments); }

#define DEFINE_WRAPPERS(symbol, name, since, parameters, arguments)                                \
    static void *_Atomic originals_##symbol[SLOT_COUNT];                                           \
    DEFINE_SLOT(slot0_##symbol, on_##symbol, originals_##symbol[0], PFN_##name##_v##since,         \
                parameters, arguments)                                                             \
    DEFINE_SLOT(slot1_##symbol, on_##symbol, originals_##symbol[1], PFN_##name##_v##since,         \
                parameters, arguments)                                                             \
    DEFINE_SLOT(slot2_##symbol, on_##symbol, originals_##symbol[2], PFN_##name##_v##since,         \
                parameters, arguments)                                                             \
    DEFINE_SLOT(slot3_##symbol, on_##symbol, originals_##symbol[3], PFN_##name##_v##since,         \
                parameters, arguments)                                                             \
    EXPORTED CUresult exported_##symbol parameters __asm__(#symbol);                               \
    CUresult exported_##symbol parameters {                                                        \
        static void *_Atomic original;                                                             \
        if (!original)                                                                             \
            original = loader_find_original(#symbol, "libcuda.so.1", __builtin_return_address(0)); \
        if (!original)                                                                             \
            return CUDA_ERROR_NOT_INITIALIZED;                                                     \
        return on_##symbol((PFN_##name##_v##since)original, UNPACK arguments);                     \
    }
DRIVER_HOOKS(DEFINE_WRAPPERS)

#define HOOK_ROW(symbol, name, since, parameters, arguments)                                       \
    {#symbol,                                                                                      \
     #name,                                                                                        \
     since,                                                                                        \
     originals_##symbol,                                                                           \
     {slot0_##symbol, slot1_##symbol, slot2_##symbol, slot3_##symbol}},
static const struct hook hooks[] = {DRIVER_HOOKS(HOOK_ROW)};
enum { HOOK_COUNT = sizeof hooks / sizeof *hooks };

static void *leave_unwrapped(const struct hook *hook, void *original) {
    static atomic_flag said = ATOMIC_FLAG_INIT;
    if (!atomic_flag_test_and_set(&said))
        notice("cannot follow this driver's %s; its memory will show as unattributed", hook->name);
    return original;
}

static void *wrap(const struct hook *hook, void *original) {
    if (!original || loader_is_ours(original))
        return original;
    for (int slot = 0; slot < SLOT_COUNT; slot++) {
        void *held = NULL;
        if (atomic_compare_exchange_strong(&hook->originals[slot], &held, original) ||
            held == original)
            return hook->wrappers[slot];
    }
    return leave_unwrapped(hook, original);
}

static const struct hook *hook_for_symbol(const char *symbol) {
    for (int i = 0; i < HOOK_COUNT; i++)
        if (strcmp(hooks[i].symbol, symbol) == 0)
            return &hooks[i];
    return NULL;
}

static void *dlsym_and_wrap(void *handle, const char *symbol) {
    return wrap(hook_for_symbol(symbol), loader_next_dlsym()(handle, symbol));
}

/* Tells dlsym_entry.S where to jump. The two pseudo-handles find the exported wrappers unaided. */
dlsym_function dlsym_choose(void *handle, const char *symbol);
dlsym_function dlsym_choose(void *handle, const char *symbol) {
    bool names_a_library = handle != RTLD_DEFAULT && handle != RTLD_NEXT;
    return names_a_library && hook_for_symbol(symbol) ? dlsym_and_wrap : loader_next_dlsym();
}

static bool is_exported_as(const void *function, const char *symbol) {
    Dl_info module;
    return dladdr(function, &module) && module.dli_sname && strcmp(module.dli_sname, symbol) == 0;
}

static void wrap_resolved(const char *name, void **function, int version) {
    const struct hook *hook = NULL;
    for (int i = 0; i < HOOK_COUNT; i++)
        if (hooks[i].since <= version && strcmp(hooks[i].name, name) == 0)
            hook = &hooks[i];
    if (!hook || !*function)
        return;
    /* A later CUDA may give an old name a new signature. */
    if (version <= DRIVER_HOOKS_CHECKED_UP_TO || is_exported_as(*function, hook->symbol))
        *function = wrap(hook, *function);
    else
        leave_unwrapped(hook, *function);
}

CUresult on_cuGetProcAddress(PFN_cuGetProcAddress_v11030 real, const char *name, void **function,
                             int version, cuuint64_t flags) {
    CUresult status = real(name, function, version, flags);
    if (status == CUDA_SUCCESS && name && function)
        wrap_resolved(name, function, version);
    return status;
}

CUresult on_cuGetProcAddress_v2(PFN_cuGetProcAddress_v12000 real, const char *name, void **function,
                                int version, cuuint64_t flags,
                                CUdriverProcAddressQueryResult *found) {
    CUresult status = real(name, function, version, flags, found);
    if (status == CUDA_SUCCESS && name && function)
        wrap_resolved(name, function, version);
    return status;
}
