#include "frameworks/ggml/stacks.h"

/* Beginnings of names. The innermost frame that has one decides. */
static const struct {
    const char *function;
    enum role role;
} makers[] = {
    {"ggml_cuda_pool_", ROLE_SCRATCH_POOL},
    {"ggml_gallocr_reserve", ROLE_COMPUTE_BUFFER},
    {"ggml_backend_sched_reserve", ROLE_COMPUTE_BUFFER},
    {"ggml_backend_sched_alloc_graph", ROLE_COMPUTE_BUFFER},
    {"llama_context::graph_reserve", ROLE_COMPUTE_BUFFER},
    {"llama_kv_cache", ROLE_KV_CACHE},
    {"llama_memory_", ROLE_KV_CACHE},
    {"llama_model::create_memory", ROLE_KV_CACHE},
    {"llama_model::load_tensors", ROLE_PARAMETER},
    {"llama_model_load", ROLE_PARAMETER},
    {"llama_adapter_", ROLE_PARAMETER},
    {"clip_model_loader::load_tensors", ROLE_PARAMETER},
    {"clip_init", ROLE_PARAMETER},
    {"mtmd_init", ROLE_PARAMETER},
};

static enum role role_made_by(const char *function) {
    for (size_t i = 0; i < G_N_ELEMENTS(makers); i++)
        if (g_str_has_prefix(function, makers[i].function))
            return makers[i].role;
    return ROLE_UNKNOWN;
}

struct purpose purpose_in(const GArray *stack) {
    struct purpose purpose = {0};
    bool is_in_ggml = false;
    FOR_EACH(const struct frame, frame, stack) {
        const char *function = frame->function ?: "";
        purpose.role = purpose.role ?: role_made_by(function);
        is_in_ggml |= g_str_has_prefix(function, "ggml_");
        purpose.is_llamas |= g_str_has_prefix(function, "llama_");
        purpose.is_adapter |= g_str_has_prefix(function, "llama_adapter_");
        purpose.is_projector |= g_str_has_prefix(function, "mtmd_");
    }
    purpose.is_llamas |= purpose.is_projector;
    return is_in_ggml || (purpose.role && purpose.is_llamas) ? purpose : (struct purpose){0};
}

void read_ggml_operation(const GArray *stack, struct operation *operation) {
    enum role role = purpose_in(stack).role;
    if (role) {
        operation->role = operation->direct_role = role;
        operation->is_role_certain = true;
    }
}
