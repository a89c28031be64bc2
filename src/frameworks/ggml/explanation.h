/* The evidence and the advice that llama.cpp's causes share. */
#pragma once

#include "frameworks/ggml/blame.h"

/* Follows the finding's summary. The first of `levers` that is enough makes the plan, and the next
 * ones are other ways. They end in LEVER_END. */
void explain_attempt(struct analysis *analysis, const struct blame *blame, const enum lever *levers,
                     struct finding *finding);

/* " for 4096 tokens", or nothing if that is not known. */
const char *phrase_for_tokens(const struct blame *blame);
