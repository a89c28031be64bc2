#include "load/place.h"

#include "base/phrase.h"
#include "symbols/runtime_frames.h"

#include <string.h>

static const char *base_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

static bool has_any_prefix(const char *text, const char *const *prefixes) {
    for (; prefixes && *prefixes; prefixes++)
        if (g_str_has_prefix(text, *prefixes))
            return true;
    return false;
}

/* What follows site-packages/ or dist-packages/, or NULL. */
static const char *installed_path(const char *path) {
    const char *folder = g_strrstr(path, "/site-packages/") ?: g_strrstr(path, "/dist-packages/");
    return folder ? folder + strlen("/site-packages/") : NULL;
}

static bool is_in_folder(const char *path, const char *folder) {
    return path && folder && g_str_has_prefix(path, folder) && path[strlen(folder)] == '/';
}

static bool is_frameworks_file(const struct catalog *catalog, const char *file) {
    FOR_EACH(const struct framework, framework, frameworks) {
        for (const char *const *part = framework->generated_files; part && *part; part++)
            if (strstr(file, *part))
                return true;
        if (is_in_folder(file, catalog_fact(catalog, framework->directory_fact ?: "")) ||
            is_in_folder(installed_path(file), framework->package))
            return true;
    }
    return false;
}

static enum frame_owner python_owner(const struct catalog *catalog, const char *file) {
    if (!file || is_frameworks_file(catalog, file))
        return OWNER_FRAMEWORK;
    if (installed_path(file))
        return OWNER_LIBRARY;
    bool is_standard = g_str_has_prefix(file, "<frozen ") || strstr(file, "/lib/python3") ||
                       strstr(file, "/lib64/python3");
    return is_standard ? OWNER_FRAMEWORK : OWNER_USER;
}

static enum frame_owner native_owner(const struct frame *frame) {
    static const char *const system_binaries[] = {
        "libcuda.",  "libcuda_", "libcudart", "libc.so",   "libc-",  "libpthread", "ld-linux",
        "libstdc++", "libgomp",  "libffi",    "libpython", "python", "_ctypes",    NULL};
    static const char *const library_binaries[] = {
        "libcublas", "libcudnn", "libcufft", "libcusolver", "libcusparse", "libnccl", NULL};
    const char *function = frame->function ?: "";
    const char *binary = base_name(frame->binary);
    FOR_EACH(const struct framework, framework, frameworks) {
        if (framework->is_backward_node && framework->is_backward_node(function))
            return OWNER_LIBRARY;
        if (has_any_prefix(binary, framework->binaries))
            return OWNER_FRAMEWORK;
    }
    if (!*binary || has_any_prefix(binary, system_binaries) || strcmp(function, "_start") == 0 ||
        g_str_has_prefix(function, "oomtrace_") || strstr(frame->binary, "/oomtrace/sim/") ||
        (frame->file && strstr(frame->file, "/include/c++/")))
        return OWNER_FRAMEWORK;
    bool is_library = has_any_prefix(binary, library_binaries) || installed_path(frame->binary);
    return is_library ? OWNER_LIBRARY : OWNER_USER;
}

enum frame_owner owner_of_frame(const struct catalog *catalog, const GArray *stack, guint index) {
    const struct frame *frame = &g_array_index(stack, struct frame, index);
    if (!frame->binary)
        return python_owner(catalog, frame->file);
    enum frame_owner owner = native_owner(frame);
    return owner != OWNER_FRAMEWORK && index < runtime_frames_of(stack).count ? OWNER_FRAMEWORK
                                                                              : owner;
}

struct place place_of(const struct catalog *catalog, const GArray *stack) {
    struct place place = {0};
    for (guint i = 0; i < stack->len && !place.user; i++) {
        enum frame_owner owner = owner_of_frame(catalog, stack, i);
        if (owner == OWNER_USER)
            place.user = &g_array_index(stack, struct frame, i);
        else if (owner == OWNER_LIBRARY && !place.library)
            place.library = &g_array_index(stack, struct frame, i);
    }
    /* A DataLoader's pinning thread, for one, runs nothing but the framework. */
    if (!place.user && !place.library && stack->len &&
        !g_array_index(stack, struct frame, 0).binary)
        place.library = &g_array_index(stack, struct frame, 0);
    return place;
}

const char *frame_package(const struct frame *frame) {
    const char *path = frame->binary ? base_name(frame->binary) : installed_path(frame->file ?: "");
    FOR_EACH(const struct framework, framework, frameworks)
        if (!path && framework->package &&
            strstr(frame->file ?: "", phrase("/%s/", framework->package)))
            path = framework->package;
    if (!path)
        return intern("Python");
    g_autofree char *name = g_strndup(path, strcspn(path, "./"));
    return intern(*name ? name : "generated code");
}

const char *runtime_function_in(const GArray *stack) { return runtime_frames_of(stack).call; }

const char *library_in(const GArray *stack) {
    static const struct {
        const char *in_binary, *function_prefix, *name;
    } known[] = {
        {"libnccl", "nccl", "NCCL"},
        {"libcublas", "cublas", "cuBLAS"},
        {"libcudnn", "cudnn", "cuDNN"},
        {"libcufft", "cufft", "cuFFT"},
        {"libcusolver", "cusolver", "cuSOLVER"},
        {"libcusparse", "cusparse", "cuSPARSE"},
        {"xla", "xla::", "XLA"},
        {"libtensorflow", "tensorflow::", "TensorFlow"},
        {"libggml", "ggml_", "ggml"},
    };
    for (guint i = 0; i < stack->len; i++) {
        const struct frame *frame = &g_array_index(stack, struct frame, i);
        bool is_linked_in = frame->function && native_owner(frame) != OWNER_USER;
        for (size_t k = 0; is_linked_in && k < G_N_ELEMENTS(known); k++)
            if (g_str_has_prefix(frame->function, known[k].function_prefix))
                return known[k].name;
        FOR_EACH(const struct framework, framework, frameworks)
            if (is_linked_in && has_any_prefix(frame->function, framework->namespaces))
                return framework->name;
        for (size_t k = 0; k < G_N_ELEMENTS(known); k++)
            if (strstr(base_name(frame->binary), known[k].in_binary))
                return known[k].name;
        FOR_EACH(const struct framework, framework, frameworks)
            if (has_any_prefix(base_name(frame->binary), framework->binaries))
                return framework->name;
        if (native_owner(frame) != OWNER_FRAMEWORK && i >= runtime_frames_of(stack).count)
            return frame_package(frame);
    }
    return NULL;
}
