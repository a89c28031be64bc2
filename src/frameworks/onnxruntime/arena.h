/* What can be told of onnxruntime's arenas from outside. */
#pragma once

#include "measure/analysis.h"

bool arena_has(const struct analysis *analysis, const struct allocation *allocation);
/* The regions that they hold on the subject's device, as struct allocation. The caller frees the
 * array. */
GPtrArray *arena_regions(const struct analysis *analysis);
uint64_t arena_bytes(const struct analysis *analysis);

/* Whether the refused one grows by powers of two, as it does by default. */
bool arena_doubles(const struct analysis *analysis);

/* What the refusal's error said. The answer is NULL where it did not. */
const char *arena_error_says(const struct analysis *analysis, const char *key);
bool arena_was_loading(const struct analysis *analysis);
/* Who asked, to begin a sentence with. */
const char *phrase_arena_user(const struct analysis *analysis);
