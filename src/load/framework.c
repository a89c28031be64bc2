#include "load/framework.h"

#include "trace/format.h"

#include <string.h>

const struct framework generic_framework = {
    .key = TRACE_FRAMEWORK_OWN,
    .name = "the program's own pool",
    .words = {.block = "block",
              .cache = "the program's own pool",
              .set_device = "cudaSetDevice(local_rank)"},
    .may_skip_frees = true,
};

const GPtrArray *frameworks = &(const GPtrArray){0};

const struct framework *framework_with_key(const char *key) {
    FOR_EACH(const struct framework, row, frameworks)
        if (strcmp(row->key, key) == 0)
            return row;
    return &generic_framework;
}

static bool passes_through(const GArray *stack, const char *file) {
    FOR_EACH(const struct frame, frame, stack)
        if (strstr(frame->file ?: "", file))
            return true;
    return false;
}

const struct checkpoint_loader *checkpoint_loader_in(const GArray *stack) {
    FOR_EACH(const struct framework, row, frameworks)
        for (const struct checkpoint_loader *loader = row->loaders; loader && loader->file;
             loader++)
            if (passes_through(stack, loader->file))
                return loader;
    return NULL;
}

bool is_sharded_in(const GArray *stack) {
    FOR_EACH(const struct framework, row, frameworks)
        for (const char *const *file = row->sharding_files; file && *file; file++)
            if (passes_through(stack, *file))
                return true;
    return false;
}

const char *framework_setting(const struct framework *framework, const struct catalog *catalog,
                              enum setting setting) {
    return framework->setting ? framework->setting(catalog, setting) : NULL;
}
