#include "frameworks/onnxruntime/onnxruntime.h"

#include "trace/format.h"

const struct framework onnxruntime_framework = {
    .key = TRACE_FRAMEWORK_ONNXRUNTIME,
    .name = "onnxruntime",
    .words = {.block = "tensor",
              .cache = "onnxruntime's arena",
              .set_device = "cudaSetDevice(local_rank)"},
};
