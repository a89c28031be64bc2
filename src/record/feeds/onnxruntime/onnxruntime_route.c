/* onnxruntime's libraries are stripped, and its arena cannot be hooked. But an error says what the
 * arena refused. It is read where it leaves onnxruntime, since some are dealt with inside. */
#include "record/feeds/onnxruntime/onnxruntime_route.h"

#include "record/core/hook_guard.h"
#include "record/feeds/onnxruntime/arena_errors.h"
#include "record/process/imports.h"

#include <dlfcn.h>
#include <stdatomic.h>
#include <stdint.h>
#include <string.h>

/* For Python. */

static void (*set_python_error)(void *type, const char *message);

static void on_set_python_error(void *type, const char *message) {
    onnxruntime_see_error(message);
    set_python_error(type, message);
}

static void watch_python(const void *inside) {
    static const char function[] = "PyErr_SetString";
    void **slot = imports_slot(inside, function);
    if (slot && (set_python_error = loader_find(RTLD_DEFAULT, function)))
        imports_overwrite(slot, on_set_python_error);
}

/* For every other language, through OrtApi. That is a table of functions which only ever grows. */

enum { FIRST_API_VERSION = 1, GET_ERROR_MESSAGE = 2, RELEASE_STATUS = 93 };

struct api_base {
    void **(*get_api)(uint32_t version);
};

static const char *(*get_error_message)(const void *status);
static void (*release_status)(void *status);
static const void *_Atomic seen_status; /* a program may read one many times */

static const char *on_get_error_message(const void *status) {
    const char *message = get_error_message(status);
    if (atomic_exchange(&seen_status, status) != status)
        onnxruntime_see_error(message);
    return message;
}

static void on_release_status(void *status) {
    atomic_compare_exchange_strong(&seen_status, &(const void *){status}, NULL);
    release_status(status);
}

static void watch_api(const void *inside) {
    Dl_info binary;
    const struct api_base *(*get_base)(void) =
        !get_error_message && dladdr(inside, &binary)
            ? loader_find_in(binary.dli_fname, "OrtGetApiBase")
            : NULL;
    void **api = get_base ? get_base()->get_api(FIRST_API_VERSION) : NULL;
    if (!api)
        return;
    get_error_message = api[GET_ERROR_MESSAGE];
    release_status = api[RELEASE_STATUS];
    if (imports_overwrite(&api[RELEASE_STATUS], on_release_status))
        imports_overwrite(&api[GET_ERROR_MESSAGE], on_get_error_message);
}

/* The caller is onnxruntime's core, whatever its file is called. Ours goes first, so that what the
 * program reads from dlerror is of its own look-up. */
static void *watch_and_look_up(void *handle, const char *symbol) {
    const void *core = __builtin_return_address(0);
    {
        HOOK_GUARD;
        watch_python(core);
        watch_api(core);
    }
    return loader_next_dlsym()(handle, symbol);
}

dlsym_function onnxruntime_look_up(void *handle, const char *symbol) {
    bool is_loading_cuda = strcmp(symbol, "GetProvider") == 0 &&
                           strstr(loader_path_of(handle), "libonnxruntime_providers_cuda");
    return is_loading_cuda ? watch_and_look_up : NULL;
}
