#include "record/feeds/vllm/error_watch.h"

#include "record/process/loader.h"

#include <dlfcn.h>

static struct {
    void (*fetch)(object **, object **, object **);
    void (*normalize)(object **, object **, object **);
    void (*restore)(object *, object *, object *);
    void (*get_handled)(object **, object **, object **);
    void (*set_handled)(object *, object *, object *);
    int (*set_traceback)(object *, object *);
    int (*set_attribute)(object *, const char *, object *);
} api;

static void (*watcher)(object *exception);

static bool find_api(void) {
    return (api.fetch = loader_find(RTLD_DEFAULT, "PyErr_Fetch")) &&
           (api.normalize = loader_find(RTLD_DEFAULT, "PyErr_NormalizeException")) &&
           (api.restore = loader_find(RTLD_DEFAULT, "PyErr_Restore")) &&
           (api.get_handled = loader_find(RTLD_DEFAULT, "PyErr_GetExcInfo")) &&
           (api.set_handled = loader_find(RTLD_DEFAULT, "PyErr_SetExcInfo")) &&
           (api.set_traceback = loader_find(RTLD_DEFAULT, "PyException_SetTraceback")) &&
           (api.set_attribute = loader_find(RTLD_DEFAULT, "PyObject_SetAttrString"));
}

static object *new_reference(object *held) { return held ? py.build("O", held) : NULL; }

static void show_error(void) {
    object *kind = NULL, *exception = NULL, *traceback = NULL, *outer[3] = {0};
    api.fetch(&kind, &exception, &traceback);
    api.normalize(&kind, &exception, &traceback);
    if (traceback)
        api.set_traceback(exception, traceback);
    api.get_handled(&outer[0], &outer[1], &outer[2]);
    api.set_handled(new_reference(kind), new_reference(exception), new_reference(traceback));
    watcher(exception);
    api.set_handled(outer[0], outer[1], outer[2]);
    api.restore(kind, exception, traceback);
}

static object *call_watched(object *original, object *arguments, object *keywords) {
    object *result = py.call_with_keywords(original, arguments, keywords);
    if (!result)
        show_error();
    return result;
}

/* A cache of no entries is the one callable in C that binds as a function does and can take
 * another's name and signature. */
static object *as_method_like(object *function, object *original) {
    object *functools = py.dict_get(py.modules(), "functools");
    object *decorator = functools ? py.call_method(functools, "lru_cache", "i", 0) : NULL;
    object *cached = decorator ? py.call(decorator, "O", function) : NULL;
    object *method =
        cached ? py.call_method(functools, "update_wrapper", "OO", cached, original) : NULL;
    py.release(cached);
    py.release(decorator);
    return method;
}

void error_watch_method(object *class, const char *name, void (*see)(object *exception)) {
    static struct python_method wrapper = {"oomtrace", (void *)call_watched,
                                           TAKES_TUPLE | TAKES_KEYWORDS, NULL};
    watcher = see;
    object *original = find_api() ? py.attribute(class, name) : NULL;
    object *function = original ? py.new_function(&wrapper, original, NULL) : NULL;
    object *method = function ? as_method_like(function, original) : NULL;
    if (method)
        api.set_attribute(class, name, method);
    py.clear_error();
    py.release(method);
    py.release(function);
    py.release(original);
}
