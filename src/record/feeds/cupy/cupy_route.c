/* CuPy keeps a list of hooks for each thread. Its pools ask for that list through two C functions,
 * whose addresses they take from capsules as their module is imported. So the capsules are changed
 * just before. The program's own view of its hooks and of its allocator stays as it was. */
#include "record/feeds/cupy/cupy_route.h"

#include "record/core/hook_guard.h"
#include "record/feeds/cupy/memory_hook.h"
#include "record/python/python.h"

#include <string.h>

static int (*cupys_has_hooks)(int skips_dispatch);
static object *(*cupys_get_hooks)(int skips_dispatch);
static object *our_hooks; /* a dictionary of one, as CuPy keeps them */

static int has_hooks(int skips_dispatch) { return true; }

/* Ours comes first, in case one of the program's raises. */
static object *get_hooks(int skips_dispatch) {
    if (cupys_has_hooks(skips_dispatch) <= 0)
        return py.error() ? NULL : py.build("O", our_hooks);
    object *all = py.call_method(our_hooks, "copy", NULL);
    object *done = all ? py.call_method(all, "update", "N", cupys_get_hooks(skips_dispatch)) : NULL;
    py.release(done);
    if (done)
        return all;
    py.release(all);
    return NULL;
}

/* A capsule's name is its function's signature, so a release that changes one is left alone. */
static void redirect(object *capsules) {
    object *has = py.dict_get(capsules, "_has_memory_hooks");
    object *get = py.dict_get(capsules, "get_memory_hooks");
    if (!has || !get ||
        !(cupys_has_hooks = py.capsule_pointer(has, "int (int __pyx_skip_dispatch)")) ||
        !(cupys_get_hooks = py.capsule_pointer(get, "PyObject *(int __pyx_skip_dispatch)")) ||
        !(our_hooks = py.build("{sN}", "oomtrace", cupy_memory_hook_new())))
        return;
    py.set_capsule_pointer(has, has_hooks);
    py.set_capsule_pointer(get, get_hooks);
}

/* The module that is imported here is one that the pools' module is about to import. */
static void attach(void) {
    object *module = py.import("cupy.cuda.memory_hook");
    object *capsules = module ? py.attribute(module, "__pyx_capi__") : NULL;
    if (capsules)
        redirect(capsules);
    py.clear_error();
    py.release(capsules);
    py.release(module);
}

dlsym_function cupy_look_up(void *handle, const char *symbol) {
    if (strcmp(symbol, "PyInit_memory") != 0 || our_hooks || hook_guard_is_up())
        return NULL;
    int saved_errno = errno;
    if (strstr(loader_path_of(handle), "/cupy/cuda/memory.") && python_holds_main_gil() &&
        python_api_find() && !py.error())
        attach();
    errno = saved_errno;
    return NULL;
}
