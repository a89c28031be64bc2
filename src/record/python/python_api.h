/* The functions of CPython that the recorder calls, found at run time. They need the GIL. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

typedef struct python_object object;

/* PyMethodDef. */
enum { TAKES_TUPLE = 1, TAKES_KEYWORDS = 2 };
struct python_method {
    const char *name;
    object *(*call)(object *self, object *arguments);
    int flags;
    const char *doc;
};

/* PyMemAllocatorEx. */
struct python_allocator {
    void *context, *malloc, *calloc, *realloc;
    void (*free)(void *context, void *address);
};

/* X(our name, symbol, result, parameters). */
/* clang-format off */
#define PYTHON_API(X) \
    X(take_gil, PyGILState_Ensure, int, (void)) \
    X(release_gil, PyGILState_Release, void, (int)) \
    X(release, Py_DecRef, void, (object *)) \
    X(clear_error, PyErr_Clear, void, (void)) \
    X(error, PyErr_Occurred, object *, (void)) \
    X(add_pending_call, Py_AddPendingCall, int, (int (*)(void *), void *)) \
    X(import, PyImport_ImportModule, object *, (const char *)) \
    X(system_object, PySys_GetObject, object *, (const char *)) \
    X(attribute, PyObject_GetAttrString, object *, (object *, const char *)) \
    X(call_with_keywords, PyObject_Call, object *, (object *, object *, object *)) \
    X(new_capsule, PyCapsule_New, object *, (void *, const char *, void (*)(object *))) \
    X(capsule_pointer, PyCapsule_GetPointer, void *, (object *, const char *)) \
    X(set_capsule_pointer, PyCapsule_SetPointer, int, (object *, void *)) \
    X(set_capsule_destructor, PyCapsule_SetDestructor, int, (object *, void (*)(object *))) \
    X(to_string, PyObject_Str, object *, (object *)) \
    X(as_utf8, PyUnicode_AsUTF8, const char *, (object *)) \
    X(first_thread, PyInterpreterState_ThreadHead, void *, (void *)) \
    X(next_thread, PyThreadState_Next, void *, (void *)) \
    X(get_allocator, PyMem_GetAllocator, void, (int, struct python_allocator *)) \
    X(set_allocator, PyMem_SetAllocator, void, (int, struct python_allocator *)) \
    X(no_memory, PyErr_NoMemory, object *, (void)) \
    X(modules, PyImport_GetModuleDict, object *, (void)) \
    X(builtins, PyEval_GetBuiltins, object *, (void)) \
    X(compile, Py_CompileString, object *, (const char *, const char *, int)) \
    X(evaluate, PyEval_EvalCode, object *, (object *, object *, object *)) \
    X(call, PyObject_CallFunction, object *, (object *, const char *, ...)) \
    X(call_method, PyObject_CallMethod, object *, (object *, const char *, const char *, ...)) \
    X(new_function, PyCFunction_NewEx, object *, (struct python_method *, object *, object *)) \
    X(build, Py_BuildValue, object *, (const char *, ...)) \
    X(parse, PyArg_ParseTuple, int, (object *, const char *, ...)) \
    X(is_true, PyObject_IsTrue, int, (object *)) \
    X(is_subtype, PyType_IsSubtype, int, (const void *, const void *)) \
    X(dict_get, PyDict_GetItemString, object *, (object *, const char *)) \
    X(list_size, PyList_Size, ssize_t, (object *)) \
    X(list_item, PyList_GetItem, object *, (object *, ssize_t)) \
    X(list_append, PyList_Append, int, (object *, object *)) \
    X(as_number, PyLong_AsUnsignedLongLongMask, uint64_t, (object *)) \
    X(as_text, PyBytes_AsString, const char *, (object *))
/* clang-format on */

struct python_api {
#define PYTHON_API_MEMBER(name, symbol, result, parameters) result(*name) parameters;
    PYTHON_API(PYTHON_API_MEMBER)
    void (*stop_tracing)(const void *thread); /* NULL before 3.11 */
};

extern struct python_api py;

/* Fills in `py`, and returns whether all of it exists. Uses the loader. */
bool python_api_find(void);

/* Appends a new reference, or NULL, to a list and lets go of it. */
bool python_append(object *list, object *item);
