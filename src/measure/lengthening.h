/* Growth in which nothing gets old, since a longer tensor replaces the last at each turn. Unlike
 * rise_of_buffer it needs no names, and so takes only the plainest case. */
#pragma once

#include "measure/leak.h"

/* One tensor, outside any model, that a concatenation has made longer and longer. The rise has a
 * pace. A KV cache is several, and is passed over. */
struct rise rise_of_lengthening(struct analysis *analysis);
