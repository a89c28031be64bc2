/* A look-up by name is how a program loads the driver, a plug-in or a Python module. So a feed that
 * waits for one costs nothing until its framework is used. */
#include "record/feeds/cupy/cupy_route.h"
#include "record/feeds/driver/driver_routes.h"
#include "record/feeds/onnxruntime/onnxruntime_route.h"
#include "record/feeds/vllm/vllm_route.h"
#include "record/feeds/xla/xla_route.h"

/* Each sees every look-up, and returns a dlsym of its own to answer it, or NULL. */
static dlsym_function (*const feeds[])(void *handle, const char *symbol) = {
    driver_look_up, xla_look_up, vllm_look_up, cupy_look_up, onnxruntime_look_up};

/* Tells dlsym_entry.S where to jump. */
dlsym_function dlsym_choose(void *handle, const char *symbol);
dlsym_function dlsym_choose(void *handle, const char *symbol) {
    dlsym_function chosen = NULL;
    for (size_t i = 0; i < sizeof feeds / sizeof *feeds && !chosen; i++)
        chosen = feeds[i](handle, symbol);
    return chosen ?: loader_next_dlsym();
}
