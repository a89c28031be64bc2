/* Tells a leak from work that fills the card once, by what the rising stack is doing. */
#pragma once

#include "measure/leak.h"

/* Whether the rise is a model or data that loads, a warm-up, or one pass through a model. */
bool is_only_filling(struct analysis *analysis, const struct rise *rise);

/* Whether one call of transformers' generate() has made it: no prompt has come meanwhile. */
bool is_one_generation(const struct analysis *analysis, const struct rise *rise);

/* Whether it came amid copies and casts while no model ran, as data or weights that are converted
 * on the card do. So may a leak, which is why only a warning asks. */
bool is_brought_in_for_model(struct analysis *analysis, const struct rise *rise);
