/* The methods are in C, so they add no frame to a stack, and a debugger never steps into them. */
#include "record/feeds/cupy/memory_hook.h"

#include "record/events/pool_events.h"
#include "record/feeds/cupy/pool_refusal.h"

#define CUPY_POOL ((struct pool_id){TRACE_FRAMEWORK_CUPY, NULL})

static uint64_t number_in(object *keywords, const char *name) {
    object *value = keywords ? py.dict_get(keywords, name) : NULL;
    return value ? py.as_number(value) : 0;
}

/* No error of ours may reach the program. */
static object *ignore(object *self, object *arguments, object *keywords) {
    py.clear_error();
    return py.build("");
}

static object *after_malloc(object *self, object *arguments, object *keywords) {
    struct pool_request request = {CUPY_POOL, (int)number_in(keywords, "device_id"),
                                   TRACE_NO_STREAM, number_in(keywords, "mem_size"), NULL};
    uint64_t address = number_in(keywords, "mem_ptr");
    if (request.bytes && address)
        record_block(&request, address);
    else if (request.bytes)
        cupy_see_refusal(request, number_in(keywords, "size"));
    return ignore(self, arguments, keywords);
}

/* Afterwards, another thread may already have the address. */
static object *before_free(object *self, object *arguments, object *keywords) {
    record_block_free(CUPY_POOL, (int)number_in(keywords, "device_id"),
                      number_in(keywords, "mem_ptr"));
    return ignore(self, arguments, keywords);
}

#define METHOD(name, function)                                                                     \
    { name, (void *)(function), TAKES_TUPLE | TAKES_KEYWORDS, NULL }

object *cupy_memory_hook_new(void) {
    static struct python_method methods[] = {
        METHOD("alloc_preprocess", ignore),     METHOD("alloc_postprocess", ignore),
        METHOD("malloc_preprocess", ignore),    METHOD("malloc_postprocess", after_malloc),
        METHOD("free_preprocess", before_free), METHOD("free_postprocess", ignore)};
    object *types = py.import("types");
    object *hook = types ? py.call_method(types, "SimpleNamespace", NULL) : NULL;
    py.release(types);
    for (size_t i = 0; hook && i < sizeof methods / sizeof *methods; i++) {
        object *done = py.call_method(hook, "__setattr__", "sN", methods[i].name,
                                      py.new_function(&methods[i], NULL, NULL));
        py.release(done);
        if (!done) {
            py.release(hook);
            return NULL;
        }
    }
    return hook;
}
