#include "record/feeds/torch/torch_info.h"

#include "record/arch/arch.h"
#include "record/core/facts.h"
#include "record/core/hook_guard.h"
#include "record/process/loader.h"
#include "record/process/paths.h"
#include "record/python/python_stack.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* c10::cuda::CUDAStream. */
struct torch_stream {
    uint16_t device;
    int64_t id;
};

struct stream_functions {
    struct torch_stream (*current)(int8_t device);
    void *(*handle)(const struct torch_stream *stream);
};

static RARE_PATH void publish_stream_functions(struct published *found, const void *caller) {
    HOOK_GUARD;
    struct stream_functions functions = {
        loader_find_original("_ZN3c104cuda20getCurrentCUDAStreamEa", "libc10_cuda.so", caller),
        loader_find_original("_ZNK3c104cuda10CUDAStream6streamEv", "libc10_cuda.so", caller),
    };
    loader_publish(found, &functions);
}

uint64_t torch_current_stream(int8_t device, const void *caller) {
    static struct stream_functions functions;
    static struct published found = {.storage = &functions, .size = sizeof functions};
    if (!loader_is_published(&found))
        publish_stream_functions(&found, caller);
    if (!functions.current || !functions.handle)
        return TRACE_NO_STREAM;
    /* To PyTorch, a device and an id are the stream, so they always give the same handle. */
    static __thread struct {
        struct torch_stream stream;
        uint64_t handle;
    } latest; /* zeros are no CUDA device's */
    struct torch_stream stream = functions.current(device);
    if (RARELY(stream.id != latest.stream.id || stream.device != latest.stream.device))
        latest = (__typeof__(latest)){stream, (uintptr_t)functions.handle(&stream)};
    return latest.handle;
}

static void record_version(const char *package) {
    char path[PATH_MAX], line[256], version[64];
    if (snprintf(path, sizeof path, "%s/version.py", package) >= (int)sizeof path)
        return;
    FILE *file = fopen(path, "re");
    if (!file)
        return;
    while (fgets(line, sizeof line, file))
        if (sscanf(line, "__version__ = '%63[^']", version) == 1) {
            record_fact("torch", version);
            record_fact("torch_directory", package);
        }
    (void)fclose(file);
}

static RARE_PATH void describe(const void *caller) {
    HOOK_GUARD;
    /* A C++ host of libtorch alone is free to start its Python again. */
    if (loader_find_in("libtorch_python.so", "initModule"))
        python_stack_rule_out_restart();
    Dl_info library;
    char *path = dladdr(caller, &library) ? realpath(library.dli_fname, NULL) : NULL;
    char *in_package = path ? strstr(path, "/torch/lib/") : NULL;
    if (in_package) {
        in_package[strlen("/torch")] = '\0';
        record_version(path);
    }
    free(path);
}

void torch_describe(const void *caller) {
    static _Atomic bool described;
    if (!described && !atomic_exchange(&described, true))
        describe(caller);
}

/* std::type_info and std::exception, as the Itanium C++ ABI lays them out. */
struct cxx_type {
    const void *methods;
    const char *name;
};

struct cxx_exception {
    const struct {
        void *destructors[2];
        const char *(*what)(const struct cxx_exception *self);
    } * methods;
};

struct exception_functions {
    const struct cxx_type *(*current_type)(void);
    void *take_current;
    void (*let_go)(const struct cxx_exception **);
};

static struct exception_functions find_exception_functions(const void *caller) {
    const char *library = "libstdc++.so.6";
    return (struct exception_functions){
        loader_find_original("__cxa_current_exception_type", library, caller),
        loader_find_original("_ZSt17current_exceptionv", library, caller),
        loader_find_original("_ZNSt15__exception_ptr13exception_ptrD1Ev", library, caller),
    };
}

const char *torch_accelerator_error_message(const void *caller) {
    HOOK_GUARD;
    const struct exception_functions *cxx = LOOKED_UP_ONCE(find_exception_functions(caller));
    const struct cxx_type *type =
        cxx->current_type && cxx->take_current && cxx->let_go ? cxx->current_type() : NULL;
    if (!type || strcmp(type->name, "N3c1016AcceleratorErrorE") != 0)
        return NULL;

    const struct cxx_exception *error = NULL;
    call_for_object(cxx->take_current, (void *)&error);
    const char *message = error ? error->methods->what(error) : NULL;
    cxx->let_go(&error); /* the handler that is running keeps it alive */
    return message;
}
