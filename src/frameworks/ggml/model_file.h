/* A model's sizes, from the header of its GGUF file. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

struct layer {
    uint64_t weights;
    uint64_t experts; /* the part of those that --n-cpu-moe leaves on the CPU */
    uint64_t largest_tensor;
    uint64_t cell_items; /* keys and values for one token */
    /* These are not in the file. */
    bool is_seen; /* its cache tensors were */
    uint64_t cell_bytes;
    uint64_t most_cells; /* of a sliding window; 0 if they follow the context */
    uint64_t state;      /* of a recurrent layer */
};

struct model_file {
    GArray *layers;  /* struct layer */
    uint64_t output; /* bytes of the layer that makes the logits */
    uint64_t words, width, heads, key_size, value_size;
    uint64_t hidden; /* items that one token has inside a layer, with all its experts */
    uint64_t trained_context, window;
    unsigned window_period; /* one layer in so many has no window; 0 if unknown */
    uint64_t state_items;   /* of a recurrent layer, for each sequence */
    bool has_latent_cache;
};

/* NULL unless it is a language model's file, and has `bytes` if that is not 0. The path may have
 * been masked in the trace. */
struct model_file *model_file_read(const char *path, uint64_t bytes);
void model_file_free(void *model);

static inline struct layer *layer_at(const struct model_file *model, unsigned number) {
    return &g_array_index(model->layers, struct layer, number);
}
