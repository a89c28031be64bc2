#include "record/feeds/cupy/pool_refusal.h"

#include "record/events/raised_errors.h"
#include "record/names/naming.h"
#include "record/python/python.h"
#include "record/python/python_api.h"

#include <stdio.h>

/* These three take over their first argument, which may be NULL, and leave no error set. */

static object *then_get(object *owner, const char *name) {
    object *value = owner ? py.attribute(owner, name) : NULL;
    py.clear_error();
    py.release(owner);
    return value;
}

static object *then_call(object *owner, const char *method) {
    object *result = owner ? py.call_method(owner, method, NULL) : NULL;
    py.clear_error();
    py.release(owner);
    return result;
}

/* 0 if it is not a size. */
static uint64_t as_size(object *value) {
    int64_t size = value ? (int64_t)py.as_number(value) : 0;
    py.clear_error();
    py.release(value);
    return size > 0 ? (uint64_t)size : 0;
}

static object *shared(object *thing) { return thing ? py.build("O", thing) : NULL; }

static object *in_module(const char *module, const char *name) {
    return then_get(shared(py.dict_get(py.modules(), module)), name);
}

static bool is_exactly(const object *thing, const object *type) {
    return type_of(python_find()->layout, (const char *)thing) == type;
}

/* The hook is called from a `finally` block, whatever has gone wrong. */
static object *error_if_out_of_memory(void) {
    object *handled = then_call(shared(py.dict_get(py.modules(), "sys")), "exc_info");
    object *wanted = in_module("cupy.cuda.memory", "OutOfMemoryError");
    object *type = NULL, *error = NULL, *traceback = NULL;
    bool is_it = handled && py.parse(handled, "OOO", &type, &error, &traceback) && type == wanted;
    py.clear_error();
    error = is_it ? shared(error) : NULL;
    py.release(handled);
    py.release(wanted);
    return error;
}

struct unmade_array {
    char dtype[32];
    size_t sizes[TRACE_MAX_RANK];
    struct stated_shape shape;
};

static void read_shape(object *array, struct unmade_array *unmade) {
    object *name = then_get(then_get(shared(array), "dtype"), "name");
    object *sizes = then_get(shared(array), "shape");
    (void)snprintf(unmade->dtype, sizeof unmade->dtype, "%s",
                   (name ? py.as_utf8(name) : NULL) ?: "");
    size_t rank = as_size(then_get(shared(array), "ndim"));
    for (size_t i = 0; sizes && i < rank && i < TRACE_MAX_RANK; i++)
        unmade->sizes[i] = as_size(py.call_method(sizes, "__getitem__", "n", (ssize_t)i));
    unmade->shape = (struct stated_shape){unmade->dtype, unmade->sizes, rank};
    py.release(name);
    py.release(sizes);
}

static bool awaits(object *array, uint64_t bytes) {
    object *data = then_get(shared(array), "data"), *none = py.build("");
    bool lacks_memory = data == none;
    py.release(data);
    py.release(none);
    return lacks_memory && as_size(then_get(shared(array), "nbytes")) == bytes;
}

/* An array has its shape before it has memory, but by then only the collector lists it. That is
 * slow, so it is done only when a naming follows. */
static const struct stated_shape *find_shape(uint64_t bytes, struct unmade_array *unmade) {
    const struct python_layout *layout = python_find()->layout;
    if (!layout || layout->free_threaded || !naming_is_due())
        return NULL;
    object *type = in_module("cupy", "ndarray"), *found = NULL;
    object *everything = then_call(shared(py.dict_get(py.modules(), "gc")), "get_objects");
    for (ssize_t i = everything ? py.list_size(everything) : 0; i-- > 0 && !found;) {
        object *thing = py.list_item(everything, i);
        if (is_exactly(thing, type) && awaits(thing, bytes))
            found = shared(thing);
    }
    py.release(everything);
    py.release(type);
    if (!found)
        return NULL;
    read_shape(found, unmade);
    py.release(found);
    return &unmade->shape;
}

/* The program may have several pools, and the error does not say which it is from. Returns whether
 * the current one could be it, and if so gives what it has in use. */
static bool read_in_use(uint64_t reserved, uint64_t *in_use) {
    object *memory = shared(py.dict_get(py.modules(), "cupy.cuda.memory"));
    object *pool = then_get(then_call(memory, "get_allocator"), "__self__");
    object *type = in_module("cupy.cuda.memory", "MemoryPool");
    bool is_it = pool && python_find()->layout && is_exactly(pool, type) &&
                 as_size(then_call(shared(pool), "total_bytes")) == reserved;
    *in_use = is_it ? as_size(then_call(shared(pool), "used_bytes")) : 0;
    py.release(pool);
    py.release(type);
    return is_it;
}

void cupy_see_refusal(struct pool_request request, uint64_t wanted) {
    object *error = error_if_out_of_memory();
    if (!error)
        return;
    uint64_t reserved = as_size(then_get(shared(error), "_total")), in_use = 0;
    uint64_t limit = as_size(then_get(error, "_limit"));
    bool has_totals = read_in_use(reserved, &in_use);
    struct unmade_array unmade;
    request.shape = find_shape(wanted, &unmade);
    record_limited_pool_oom(&request, in_use, has_totals ? reserved : 0, limit);
    raised_errors_give_up();
}
