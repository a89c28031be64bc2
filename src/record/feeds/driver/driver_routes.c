#include "record/feeds/driver/driver_routes.h"

#include "record/core/hook_guard.h"
#include "record/events/driver_events.h"
#include "record/events/start.h"
#include "record/feeds/driver/driver_calls.h"
#include "record/process/loader.h"
#include "record/python/python_exit.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* One name can stand for several functions at once, as in WSL's two-layer driver. Each gets a
 * slot, and each slot has its own wrapper. */
enum { SLOT_COUNT = 4 };

enum default_stream { ANY, PER_THREAD };

struct hook {
    const char *symbol;
    const char *name;
    int since;
    enum default_stream stream;
    void *_Atomic *linked; /* what the exported wrapper calls; NULL if there is none */
    void *_Atomic *originals;
    void *wrappers[SLOT_COUNT];
};

/* `handle` is a macro that takes (tag, the real function, arguments). Names reach these already
 * pasted or quoted, because cuda.h defines many of them as macros. */
#define DEFINE_SLOT(tag, slot, handle, parameters, arguments)                                      \
    static CUresult tag##_slot##slot parameters {                                                  \
        return handle(tag, ((CUresult(*) parameters)tag##_originals[slot]), arguments);            \
    }

#define DEFINE_SLOTS(tag, handle, parameters, arguments)                                           \
    static void *_Atomic tag##_originals[SLOT_COUNT];                                              \
    DEFINE_SLOT(tag, 0, handle, parameters, arguments)                                             \
    DEFINE_SLOT(tag, 1, handle, parameters, arguments)                                             \
    DEFINE_SLOT(tag, 2, handle, parameters, arguments)                                             \
    DEFINE_SLOT(tag, 3, handle, parameters, arguments)

#define DEFINE_WRAPPERS(tag, symbol, handle, parameters, arguments)                                \
    DEFINE_SLOTS(tag, handle, parameters, arguments)                                               \
    static void *_Atomic tag##_linked;                                                             \
    EXPORTED CUresult tag##_exported parameters __asm__(symbol);                                   \
    CUresult tag##_exported parameters {                                                           \
        if (!tag##_linked)                                                                         \
            tag##_linked =                                                                         \
                loader_find_original(symbol, "libcuda.so.1", __builtin_return_address(0));         \
        if (!tag##_linked)                                                                         \
            return CUDA_ERROR_NOT_INITIALIZED;                                                     \
        return handle(tag, ((CUresult(*) parameters)tag##_linked), arguments);                     \
    }

#define CALL_HANDLER(tag, real, arguments) tag(real, UNPACK arguments)
#define DEFINE_DRIVER_HOOK(symbol, name, since, stream, parameters, arguments)                     \
    DEFINE_WRAPPERS(on_##symbol, #symbol, CALL_HANDLER, parameters, arguments)
DRIVER_HOOKS(DEFINE_DRIVER_HOOK)

/* clang-format off */
typedef uintptr_t word;
#define WORDS_0(T) ()
#define WORDS_1(T) (T a)
#define WORDS_2(T) (T a, T b)
#define WORDS_3(T) (T a, T b, T c)
#define WORDS_4(T) (T a, T b, T c, T d)
#define WORDS_5(T) (T a, T b, T c, T d, T e)
#define WORDS_6(T) (T a, T b, T c, T d, T e, T f)
#define WORDS_7(T) (T a, T b, T c, T d, T e, T f, T g)
#define WORDS_8(T) (T a, T b, T c, T d, T e, T f, T g, T h)
#define WORDS_10(T) (T a, T b, T c, T d, T e, T f, T g, T h, T i, T j)
#define WORDS_11(T) (T a, T b, T c, T d, T e, T f, T g, T h, T i, T j, T k)
/* clang-format on */

static inline CUresult checked(CUresult status, const char *name) {
    if (status != CUDA_SUCCESS && status != CUDA_ERROR_NOT_READY)
        record_error(name, status);
    return status;
}

#define CHECK_RESULT(tag, real, arguments) checked(real arguments, tag##_name)
#define DEFINE_RESULT_HOOK(symbol, name, since, stream, count)                                     \
    static const char on_##symbol##_name[] = #name;                                                \
    DEFINE_WRAPPERS(on_##symbol, #symbol, CHECK_RESULT, WORDS_##count(word), WORDS_##count())
RESULT_HOOKS(DEFINE_RESULT_HOOK)

#define DEFINE_RESOLVER_HOOK(symbol, name, since, stream, count)                                   \
    static const char on_##symbol##_name[] = #name;                                                \
    DEFINE_SLOTS(on_##symbol, CHECK_RESULT, WORDS_##count(word), WORDS_##count())
RESOLVER_HOOKS(DEFINE_RESOLVER_HOOK)

#define ROW(tag, symbol, name, since, stream, linked)                                              \
    {symbol,                                                                                       \
     name,                                                                                         \
     since,                                                                                        \
     stream,                                                                                       \
     linked,                                                                                       \
     tag##_originals,                                                                              \
     {tag##_slot0, tag##_slot1, tag##_slot2, tag##_slot3}},
#define EXPORTED_ROW(symbol, name, since, stream, ...)                                             \
    ROW(on_##symbol, #symbol, #name, since, stream, &on_##symbol##_linked)
#define RESOLVER_ROW(symbol, name, since, stream, ...)                                             \
    ROW(on_##symbol, #symbol, #name, since, stream, NULL)
static const struct hook hooks[] = {DRIVER_HOOKS(EXPORTED_ROW) RESULT_HOOKS(EXPORTED_ROW)
                                        RESOLVER_HOOKS(RESOLVER_ROW)};
enum { HOOK_COUNT = sizeof hooks / sizeof *hooks };

/* A look-up at first use would erase an error that the program has yet to read from dlerror. */
__attribute__((constructor)) static void find_linked_driver(void) {
    HOOK_GUARD;
    if (loader_find(RTLD_NEXT, "cuInit"))
        for (int i = 0; i < HOOK_COUNT; i++)
            if (hooks[i].linked)
                *hooks[i].linked = loader_find(RTLD_NEXT, hooks[i].symbol);
}

static bool was_unloaded(void *function) {
    HOOK_GUARD;
    uintptr_t page = (uintptr_t)getpagesize();
    return msync((void *)((uintptr_t)function / page * page), 1, MS_ASYNC) != 0 && errno == ENOMEM;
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
    for (int slot = 0; slot < SLOT_COUNT; slot++) {
        void *held = hook->originals[slot];
        if (was_unloaded(held) &&
            atomic_compare_exchange_strong(&hook->originals[slot], &held, original))
            return hook->wrappers[slot];
    }
    record_gap(hook->name);
    return original;
}

/* Also finds the hook whose name a later variant shares, such as a cuMemAlloc_v9. */
static const struct hook *hook_for_symbol(const char *symbol, bool *is_exact) {
    const struct hook *related = NULL;
    for (int i = 0; symbol[0] == 'c' && symbol[1] == 'u' && i < HOOK_COUNT; i++) {
        if (!hooks[i].linked)
            continue;
        size_t length = strlen(hooks[i].name);
        *is_exact = strcmp(hooks[i].symbol, symbol) == 0;
        if (*is_exact)
            return &hooks[i];
        if (strncmp(hooks[i].name, symbol, length) == 0 && strncmp(symbol + length, "_v", 2) == 0)
            related = &hooks[i];
    }
    return related;
}

static void *dlsym_and_wrap(void *handle, const char *symbol) {
    bool is_exact = false;
    const struct hook *hook = hook_for_symbol(symbol, &is_exact);
    void *function = loader_next_dlsym()(handle, symbol);
    if (is_exact)
        return wrap(hook, function);
    if (function)
        record_gap(hook->name);
    return function;
}

/* What a pseudo-handle finds depends on who asks, unless it is the first definition of a hooked
 * name: ours, or one that another preload's dlsym prefers. */
dlsym_function driver_look_up(void *handle, const char *symbol) {
    bool is_exact = false;
    const struct hook *hook = hook_for_symbol(symbol, &is_exact);
    python_exit_see_look_up(symbol, hook);
    bool is_wrapped = hook && handle != RTLD_NEXT && (handle != RTLD_DEFAULT || is_exact);
    return is_wrapped ? dlsym_and_wrap : NULL;
}

static bool is_exported_as(const void *function, const char *symbol) {
    Dl_info binary;
    return dladdr(function, &binary) && binary.dli_sname && strcmp(binary.dli_sname, symbol) == 0;
}

static void wrap_resolved(const char *name, void **function, int version, cuuint64_t flags) {
    bool per_thread = flags & CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM;
    const struct hook *hook = NULL;
    for (int i = 0; i < HOOK_COUNT; i++)
        if (hooks[i].since <= version && (hooks[i].stream == ANY || per_thread) &&
            strcmp(hooks[i].name, name) == 0)
            hook = &hooks[i];
    if (!hook || !*function)
        return;
    /* A later CUDA may give an old name a new signature. */
    if (version <= DRIVER_HOOKS_CHECKED_UP_TO || is_exported_as(*function, hook->symbol))
        *function = wrap(hook, *function);
    else if (!loader_is_ours(*function))
        record_gap(hook->name);
}

CUresult on_cuGetProcAddress(real_cuGetProcAddress real, const char *name, void **function,
                             int version, cuuint64_t flags) {
    CUresult status = real(name, function, version, flags);
    if (status == CUDA_SUCCESS && name && function)
        wrap_resolved(name, function, version, flags);
    return status;
}

CUresult on_cuGetProcAddress_v2(real_cuGetProcAddress_v2 real, const char *name, void **function,
                                int version, cuuint64_t flags,
                                CUdriverProcAddressQueryResult *found) {
    CUresult status = real(name, function, version, flags, found);
    if (status == CUDA_SUCCESS && name && function)
        wrap_resolved(name, function, version, flags);
    return status;
}
