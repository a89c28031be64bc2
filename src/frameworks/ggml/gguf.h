/* Reads the header of a GGUF file, which may be damaged or something else altogether. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

struct gguf_tensor {
    char *name;
    uint64_t offset, bytes; /* with its padding */
    uint64_t rows;
};

struct gguf {
    char *architecture;  /* or NULL */
    GHashTable *numbers; /* GArray of uint64_t, by key without its architecture: block_count */
    GArray *tensors;     /* struct gguf_tensor */
};

struct gguf gguf_new(void);
/* Adds a file's keys and tensors, since a model may be split over several. */
bool gguf_add(struct gguf *gguf, const char *path);
void gguf_clear(struct gguf *gguf);

/* A key has one number for all layers, or one for each. These give 0 if it is absent. */
uint64_t gguf_number_at(const struct gguf *gguf, const char *key, unsigned layer);
uint64_t gguf_largest(const struct gguf *gguf, const char *key);
