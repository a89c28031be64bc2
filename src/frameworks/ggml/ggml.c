#include "frameworks/ggml/ggml.h"

#include "trace/format.h"

const struct framework ggml_framework = {
    .key = TRACE_FRAMEWORK_GGML,
    .name = "llama.cpp",
    .words = {.block = "tensor",
              .cache = "ggml's buffers",
              .set_device = "cudaSetDevice(local_rank)"},
};
