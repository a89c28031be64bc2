/* What llama.cpp has been seen to plan for the model that it opened last, kept for a failure.
 * The trial pass of --fit counts, since it shows what a failure keeps from being allocated. */
#pragma once

#include "record/feeds/ggml/context_options.h"
#include "record/feeds/ggml/ggml_library.h"

void llama_note_model(const char *path, bool can_fit);
/* Other programs use ggml too, and may have a way around a refusal. */
bool llama_has_opened_model(void);

void llama_note_context(const struct ggml *ggml, struct context_options options);
/* The tensors of one buffer, which need not have been allocated. */
void llama_note_tensors(const struct ggml *ggml, void *context, bool is_refused);
/* `trial_bytes` is its compute buffer on the first card if it was only measured, and else 0. */
void llama_note_graph(const struct ggml *ggml, void *graph, uint64_t trial_bytes);
void llama_note_refused_graph(const struct ggml *ggml, void *graph);

/* Writes the notes as the facts of a naming. It suits raised_errors_give_up_describing. */
void llama_describe(const void *unused);
