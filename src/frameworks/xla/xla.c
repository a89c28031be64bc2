#include "frameworks/xla/xla.h"

#include "trace/format.h"

const struct framework xla_framework = {
    .key = TRACE_FRAMEWORK_XLA,
    .name = "JAX",
    .words = {.block = "array", .cache = "JAX's pool", .set_device = "cudaSetDevice(local_rank)"},
};
