#include "frameworks/cupy/cupy.h"

#include "trace/format.h"

const struct framework cupy_framework = {
    .key = TRACE_FRAMEWORK_CUPY,
    .name = "CuPy",
    .words = {.block = "array", .cache = "CuPy's pool", .set_device = "cudaSetDevice(local_rank)"},
};
