/* The recorder's way into a loaded ggml: its own functions, and the little that has no accessor. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { GGML_RANK = 4, GGML_NAME_SIZE = 64 };

/* How every tensor begins. */
struct ggml_tensor {
    int type;
    void *buffer;
    int64_t sizes[GGML_RANK];
};

struct ggml {
    struct ggml_tensor *(*first_tensor)(const void *context);
    struct ggml_tensor *(*next_tensor)(const void *context, struct ggml_tensor *tensor);
    int (*node_count)(void *graph);
    struct ggml_tensor *(*node)(void *graph, int index);
    const char *(*name)(const struct ggml_tensor *tensor);
    const char *(*operator_name)(const struct ggml_tensor *tensor);
    void *(*address)(const struct ggml_tensor *tensor);
    const char *(*type_name)(int type);
    size_t (*bytes)(const struct ggml_tensor *tensor);
    size_t (*padded_bytes)(void *buffer_type, const struct ggml_tensor *tensor);
    size_t (*alignment)(void *buffer_type);
    const char *(*buffer_type_name)(void *buffer_type);
    void *(*buffer_address)(void *buffer);
    int (*pipeline_copies)(void *scheduler);
    int64_t (*find_key)(const void *file, const char *key);
};

/* The definition that `caller` would have reached without this library, or NULL. It is not kept,
 * since a process may have several copies of ggml and may unload one. */
void *ggml_function(const char *name, const void *caller);

/* Whether the binary with this address is ggml, or links it. */
bool ggml_is_needed_by(const void *caller);

/* Fills in the functions that `caller` would reach. False for a release that is not recognised. */
bool ggml_find(struct ggml *ggml, const void *caller);

/* The card that a type of buffer is on, or -1 if it is not on exactly one. */
int ggml_device_of(const struct ggml *ggml, void *buffer_type);

/* Without the sizes of 1 at its end. */
size_t ggml_rank_of(const struct ggml_tensor *tensor);
