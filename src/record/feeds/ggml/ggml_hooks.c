/* Tensors, buffers and failures from inside llama.cpp, whose libraries call each of these functions
 * through the dynamic linker. None is called for each token. */
#include "record/core/facts.h"
#include "record/core/hook_guard.h"
#include "record/core/session.h"
#include "record/events/label_events.h"
#include "record/events/pool_events.h"
#include "record/events/raised_errors.h"
#include "record/events/refusals.h"
#include "record/feeds/ggml/llama_notes.h"
#include "record/names/naming_records.h"
#include "record/process/exports.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define CALLER __builtin_return_address(0)
/* After a tail call the caller may be libffi. The object then tells which copy of ggml is meant: a
 * type of buffer begins with its functions, and an allocator with its list of types. */
#define CALLER_OR(inside) (ggml_is_needed_by(CALLER) ? CALLER : (inside))
static const void *first_member(const void *object) {
    return object ? *(const void *const *)object : NULL;
}

/* Declares the function that this hook hides. There is none in a program that only looked whether
 * it has ggml, or this function of it, and found the hook. */
#define FIND_ORIGINAL(hook, symbol, caller, ...)                                                   \
    __typeof__(&(hook)) original = (__typeof__(&(hook)))ggml_function(symbol, caller);             \
    if (!original)                                                                                 \
    return __VA_ARGS__

#define MAKE_CONTEXT "_ZN13llama_contextC1ERK11llama_model20llama_context_params"
#define CUDA_ERROR "_Z15ggml_cuda_errorPKcS0_S0_iS0_"

static __thread bool is_reserving; /* a graph's buffers */
static __thread bool will_retry;

static bool is_watching(struct ggml *ggml, const void *caller) {
    return llama_has_opened_model() && !hook_guard_is_up() && ggml_find(ggml, caller);
}

static bool was_refused_by_card(void) {
    return refusals_own_is_open() && refusals_latest().memory == MEMORY_DEVICE;
}

static void record_tensor(int device, const void *address, uint64_t bytes, const char *name,
                          const struct stated_shape *shape) {
    struct pool_request request = {.pool = {TRACE_FRAMEWORK_GGML, NULL},
                                   .device = device,
                                   .stream = TRACE_NO_STREAM,
                                   .bytes = bytes,
                                   .shape = shape};
    record_unwound_block(&request, (uintptr_t)address);
    record_label((uintptr_t)address, name);
}

/* Each has its padding, so that they add up to the buffer. */
static void record_tensors(const struct ggml *ggml, void *context, void *type, int device) {
    for (struct ggml_tensor *tensor = ggml->first_tensor(context); tensor;
         tensor = ggml->next_tensor(context, tensor)) {
        if (!ggml->address(tensor) || !ggml->bytes(tensor) ||
            strcmp(ggml->operator_name(tensor), "NONE") != 0)
            continue;
        struct stated_shape shape = {ggml->type_name(tensor->type), (const size_t *)tensor->sizes,
                                     ggml_rank_of(tensor)};
        record_tensor(device, ggml->address(tensor),
                      roundup(ggml->padded_bytes(type, tensor), ggml->alignment(type)),
                      ggml->name(tensor), &shape);
    }
}

struct gguf_options {
    bool skips_data;
    void **context;
};

/* Adapters, projectors and a model's later parts have no tokenizer. */
EXPORTED void *gguf_init_from_file(const char *path, struct gguf_options options);
void *gguf_init_from_file(const char *path, struct gguf_options options) {
    FIND_ORIGINAL(gguf_init_from_file, __func__, CALLER, NULL);
    void *file = original(path, options);
    struct ggml ggml;
    if (file && !hook_guard_is_up() && ggml_find(&ggml, CALLER) &&
        ggml.find_key(file, "tokenizer.ggml.model") >= 0)
        llama_note_model(path, ggml_function("ggml_gallocr_reserve_n_size", CALLER));
    return file;
}

/* The constructor, since ctypes and its like reach llama_init_from_model without the linker. */
EXPORTED void make_context(void *context, const void *model,
                           struct context_params params) __asm__(MAKE_CONTEXT);
void make_context(void *context, const void *model, struct context_params params) {
    FIND_ORIGINAL(make_context, MAKE_CONTEXT, CALLER, );
    struct ggml ggml;
    void (*get_defaults)(struct context_params *) =
        is_watching(&ggml, CALLER) ? ggml_function("llama_context_default_params", CALLER) : NULL;
    if (get_defaults) {
        struct context_params defaults = {0};
        get_defaults(&defaults); /* a large result goes where the first argument points */
        llama_note_context(&ggml, context_options_in(&params, &defaults));
    }
    original(context, model, params);
}

/* Weights and caches. llama.cpp never does without one of these. */
EXPORTED void *ggml_backend_alloc_ctx_tensors_from_buft(void *context, void *type);
void *ggml_backend_alloc_ctx_tensors_from_buft(void *context, void *type) {
    const void *caller = CALLER_OR(first_member(type));
    FIND_ORIGINAL(ggml_backend_alloc_ctx_tensors_from_buft, __func__, caller, NULL);
    void *buffer = original(context, type);
    struct ggml ggml;
    if (!is_watching(&ggml, caller)) {
        if (!hook_guard_is_up() && !ggml_find(&ggml, caller))
            record_fact("unrecognised_" TRACE_FRAMEWORK_GGML, "");
        return buffer;
    }
    int device = ggml_device_of(&ggml, type);
    llama_note_tensors(&ggml, context, !buffer);
    if (buffer && device >= 0)
        record_tensors(&ggml, context, type, device);
    else if (!buffer && device >= 0 && was_refused_by_card())
        raised_errors_give_up_describing(llama_describe, NULL);
    return buffer;
}

EXPORTED size_t ggml_backend_alloc_ctx_tensors_from_buft_size(void *context, void *type);
size_t ggml_backend_alloc_ctx_tensors_from_buft_size(void *context, void *type) {
    const void *caller = CALLER_OR(first_member(type));
    FIND_ORIGINAL(ggml_backend_alloc_ctx_tensors_from_buft_size, __func__, caller, 0);
    struct ggml ggml;
    if (is_watching(&ggml, caller))
        llama_note_tensors(&ggml, context, false);
    return original(context, type);
}

/* A compute buffer is one block, since its tensors take turns at the same addresses. */
EXPORTED void *ggml_backend_buft_alloc_buffer(void *type, size_t bytes);
void *ggml_backend_buft_alloc_buffer(void *type, size_t bytes) {
    const void *caller = CALLER_OR(first_member(type));
    FIND_ORIGINAL(ggml_backend_buft_alloc_buffer, __func__, caller, NULL);
    void *buffer = original(type, bytes);
    if (!buffer || !bytes || hook_guard_is_up())
        return buffer;
    struct ggml ggml;
    int device = is_reserving && is_watching(&ggml, caller) ? ggml_device_of(&ggml, type) : -1;
    if (device >= 0)
        record_tensor(device, ggml.buffer_address(buffer), bytes, "compute buffer", NULL);
    /* What cannot be pinned is taken from ordinary memory. */
    if (refusals_own_is_open() && refusals_latest().memory == MEMORY_PINNED) {
        HOOK_GUARD;
        if (session_lock())
            note_recovery();
        session_unlock();
    }
    return buffer;
}

EXPORTED bool ggml_gallocr_reserve_n(void *allocator, void *graph, const int *nodes,
                                     const int *leaves);
bool ggml_gallocr_reserve_n(void *allocator, void *graph, const int *nodes, const int *leaves) {
    const void *caller = CALLER_OR(first_member(first_member(first_member(allocator))));
    FIND_ORIGINAL(ggml_gallocr_reserve_n, __func__, caller, false);
    struct ggml ggml;
    if (!is_watching(&ggml, caller))
        return original(allocator, graph, nodes, leaves);
    llama_note_graph(&ggml, graph, 0);
    is_reserving = true;
    bool is_granted = original(allocator, graph, nodes, leaves);
    is_reserving = false;
    if (is_granted || !was_refused_by_card())
        return is_granted;
    llama_note_refused_graph(&ggml, graph);
    if (!will_retry)
        raised_errors_give_up_describing(llama_describe, NULL);
    return false;
}

EXPORTED void ggml_gallocr_reserve_n_size(void *allocator, void *graph, const int *nodes,
                                          const int *leaves, size_t *bytes);
void ggml_gallocr_reserve_n_size(void *allocator, void *graph, const int *nodes, const int *leaves,
                                 size_t *bytes) {
    FIND_ORIGINAL(ggml_gallocr_reserve_n_size, __func__, CALLER, );
    original(allocator, graph, nodes, leaves, bytes);
    struct ggml ggml;
    if (!is_watching(&ggml, CALLER))
        return;
    llama_note_graph(&ggml, graph, *bytes);
    record_fact("llama_fit", "yes");
}

/* If a pipeline's buffers are refused, llama.cpp may try again without one. If not, it throws. */
EXPORTED bool ggml_backend_sched_reserve(void *scheduler, void *graph);
bool ggml_backend_sched_reserve(void *scheduler, void *graph) {
    FIND_ORIGINAL(ggml_backend_sched_reserve, __func__, CALLER, false);
    struct ggml ggml;
    will_retry = is_watching(&ggml, CALLER) && ggml.pipeline_copies(scheduler) > 1;
    bool is_granted = original(scheduler, graph);
    will_retry = false;
    return is_granted;
}

/* This aborts. The report waits for that, so as to come after ggml's backtrace. */
EXPORTED void cuda_error(const char *call, const char *function, const char *file, int line,
                         const char *message) __asm__(CUDA_ERROR);
void cuda_error(const char *call, const char *function, const char *file, int line,
                const char *message) {
    FIND_ORIGINAL(cuda_error, CUDA_ERROR, CALLER, abort());
    if (llama_has_opened_model() && !hook_guard_is_up() && was_refused_by_card()) {
        record_naming_start();
        llama_describe(NULL);
        record_naming_end("");
    }
    original(call, function, file, line, message);
}
