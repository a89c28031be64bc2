#include "frameworks/vllm/vllm.h"

#include "trace/format.h"

const struct framework vllm_framework = {
    .key = "vllm",
    .name = "vLLM",
    .words = {.block = "tensor",
              .cache = "PyTorch's cache",
              .set_device = "cudaSetDevice(local_rank)"},
};
