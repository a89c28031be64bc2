/* The cards that can be named on a command line. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct gpu_model {
    const char *key;         /* as --list-gpus prints it; NULL for a card that is only a size */
    const char *name;        /* in a sentence */
    const char *driver_name; /* as a program sees it */
    uint64_t capacity;       /* CUDA's total, which is less than the name says */
    const char *capability;
    unsigned multiprocessors;
    uint64_t context; /* what a process holds outside its pool, with cuBLAS and cuDNN loaded */
    bool is_context_measured;
    const char *spellings; /* each between spaces, as gpu_model_named() reduces a name */
    bool is_context_given; /* by the user, for whichever card */
};

/* Smallest first. */
extern const struct gpu_model gpu_models[];
extern const size_t gpu_model_count;

/* Takes a100-80, "RTX 4090" or NVIDIA A100-SXM4-80GB. NULL if that is not one card. */
const struct gpu_model *gpu_model_named(const char *typed);
/* The keys of the cards whose names begin so, as "a100-40 or a100-80"; or NULL. */
const char *gpu_models_like(const char *typed);

/* The simulator's default card, with this size. */
struct gpu_model gpu_model_of_size(uint64_t capacity);
