/* A look-up by name is how a program loads the driver, a plug-in or a Python module. So a feed that
 * waits for one costs nothing until its framework is used. */
#include "record/feeds/cupy/cupy_route.h"
#include "record/feeds/driver/driver_routes.h"
#include "record/feeds/onnxruntime/onnxruntime_route.h"
#include "record/feeds/vllm/vllm_route.h"
#include "record/feeds/xla/xla_route.h"

#include <dlfcn.h>

/* Each returns a dlsym of its own to answer the look-up, or NULL. */
static dlsym_function (*const frameworks[])(void *handle, const char *symbol) = {
    xla_look_up, vllm_look_up, cupy_look_up, onnxruntime_look_up};

/* Tells dlsym_entry.S where to jump. A framework opens what it looks in. A sanitizer does not, and
 * asks before its own strcmp can be called. */
dlsym_function dlsym_choose(void *handle, const char *symbol);
dlsym_function dlsym_choose(void *handle, const char *symbol) {
    dlsym_function chosen = driver_look_up(handle, symbol);
    bool is_opened = handle != RTLD_NEXT && handle != RTLD_DEFAULT;
    for (size_t i = 0; is_opened && i < sizeof frameworks / sizeof *frameworks && !chosen; i++)
        chosen = frameworks[i](handle, symbol);
    return chosen ?: loader_next_dlsym();
}
