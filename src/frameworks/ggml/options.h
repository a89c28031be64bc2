/* How llama.cpp was asked to run: by its command line, its variables, and what the feed saw. */
#pragma once

#include "measure/analysis.h"

/* The words in which its user gives an option. */
enum dialect {
    DIALECT_FIELDS, /* a program that embeds libllama: n_ctx */
    DIALECT_FLAGS,  /* llama.cpp's own tools: -c */
    DIALECT_BENCH,  /* llama-bench, which has no -c */
};

/* Each later release counts the output among -ngl's layers first, and each earlier one last. */
enum era { ERA_UNKNOWN, ERA_BEFORE_FIT, ERA_SINCE_FIT };

#define WHOLE_CONTEXT UINT64_MAX /* the one that the model was trained for */

/* Texts are NULL where they are not given. */
struct options {
    enum dialect dialect;
    enum era era;
    const char *model, *adapter; /* whole paths */
    uint64_t model_bytes;        /* 0 if unknown */
    uint64_t tokens;             /* 0 if llama.cpp has yet to choose */
    uint64_t microbatch, sequences;
    uint64_t layers;            /* UINT64_MAX for all */
    uint64_t cpu_expert_layers; /* likewise */
    const char *key_type, *value_type;
    bool has_flash;
    bool lacks_flash;      /* it was asked for, and the model or the card cannot use it */
    bool has_flash_switch; /* -fa takes no value */
    bool has_cache_on_cpu, has_whole_windows;
    bool has_draft, has_projector;
    bool has_one_card, has_chosen_cards, splits_rows, overrides_tensors;
};

/* A context's own options count only if the refusal came after it was begun. */
struct options options_of(const struct analysis *analysis, bool has_context);

/* What the feed wrote at this refusal. */
const GPtrArray *llama_facts(const struct analysis *analysis, const char *kind);
const struct fact *llama_fact(const struct analysis *analysis, const char *kind);
