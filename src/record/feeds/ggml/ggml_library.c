#include "record/feeds/ggml/ggml_library.h"

#include "record/core/hook_guard.h"
#include "record/process/loader.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A tensor and its header in a context, in every release since the end of 2024. */
enum { KNOWN_TENSOR_OVERHEAD = 368 };

struct binary_search {
    unsigned to_skip;
    char path[PATH_MAX];
};

static int copy_path(struct dl_phdr_info *binary, size_t size, void *context) {
    struct binary_search *search = context;
    return search->to_skip-- == 0 &&
           snprintf(search->path, sizeof search->path, "%s", binary->dlpi_name) >= 0;
}

/* In a binary or those that it needs. No handle is kept, so the program can still unload it. */
static void *find_from(const char *path, const char *name) {
    void *handle = *path ? dlopen(path, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    if (!handle) {
        dlerror();
        return NULL;
    }
    void *address = loader_find(handle, name);
    dlclose(handle);
    return address;
}

static const struct link_map *binary_with(const void *address) {
    Dl_info symbol;
    struct link_map *binary = NULL;
    return dladdr1(address, &symbol, (void **)&binary, RTLD_DL_LINKMAP) ? binary : NULL;
}

static bool was_loaded_before(const struct link_map *binary, const struct link_map *other) {
    while (other && other != binary)
        other = other->l_prev;
    return other;
}

/* The last resort, for a caller that knows nothing of ggml. */
static void *find_in_any(const char *name) {
    for (unsigned index = 0;; index++) {
        struct binary_search search = {.to_skip = index};
        if (!dl_iterate_phdr(copy_path, &search))
            return NULL;
        void *address = find_from(search.path, name);
        if (address)
            return address;
    }
}

/* A global copy that came after the caller was not there when that was bound. */
static void *find_near(const char *name, const void *caller) {
    const struct link_map *binary = binary_with(caller);
    void *own = binary ? find_from(binary->l_name, name) : NULL;
    void *global = loader_find(RTLD_NEXT, name);
    if (!own || !global || own == global)
        return own ?: global;
    return was_loaded_before(binary_with(global), binary) ? global : own;
}

bool ggml_is_needed_by(const void *caller) {
    HOOK_GUARD;
    const struct link_map *binary = binary_with(caller);
    return binary && find_from(binary->l_name, "ggml_tensor_overhead");
}

void *ggml_function(const char *name, const void *caller) {
    HOOK_GUARD;
    return find_near(name, caller) ?: find_in_any(name);
}

bool ggml_find(struct ggml *ggml, const void *caller) {
    HOOK_GUARD;
    size_t (*tensor_overhead)(void) = find_near("ggml_tensor_overhead", caller);
#define FIND(member, name) (ggml->member = find_near(name, caller))
    return tensor_overhead && tensor_overhead() == KNOWN_TENSOR_OVERHEAD &&
           FIND(first_tensor, "ggml_get_first_tensor") &&
           FIND(next_tensor, "ggml_get_next_tensor") && FIND(node_count, "ggml_graph_n_nodes") &&
           FIND(node, "ggml_graph_node") && FIND(name, "ggml_get_name") &&
           FIND(operator_name, "ggml_op_desc") && FIND(address, "ggml_get_data") &&
           FIND(type_name, "ggml_type_name") && FIND(bytes, "ggml_nbytes") &&
           FIND(padded_bytes, "ggml_backend_buft_get_alloc_size") &&
           FIND(alignment, "ggml_backend_buft_get_alignment") &&
           FIND(buffer_type_name, "ggml_backend_buft_name") &&
           FIND(buffer_address, "ggml_backend_buffer_get_base") &&
           FIND(pipeline_copies, "ggml_backend_sched_get_n_copies") &&
           FIND(find_key, "gguf_find_key");
}

/* Others are CUDA_Host, and CUDA0_Split for rows that are spread over cards. */
int ggml_device_of(const struct ggml *ggml, void *buffer_type) {
    const char *name = ggml->buffer_type_name(buffer_type);
    if (strncmp(name, "CUDA", strlen("CUDA")) != 0)
        return -1;
    const char *number = name + strlen("CUDA");
    size_t digits = strspn(number, "0123456789");
    return digits && !number[digits] ? (int)strtol(number, NULL, 10) : -1;
}

size_t ggml_rank_of(const struct ggml_tensor *tensor) {
    size_t rank = GGML_RANK;
    while (rank > 1 && tensor->sizes[rank - 1] == 1)
        rank--;
    return rank;
}
