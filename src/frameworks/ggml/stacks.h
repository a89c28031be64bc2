/* What a native stack says of llama.cpp's memory. It needs no hook, only the functions' names. */
#pragma once

#include "tensors/operation.h"

struct purpose {
    enum role role; /* weights, KV cache, compute buffer or scratch pool; or unknown */
    bool is_llamas; /* other programs use ggml too */
    bool is_adapter, is_projector;
};

struct purpose purpose_in(const GArray *stack);
void read_ggml_operation(const GArray *stack, struct operation *operation);
