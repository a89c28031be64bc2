/* How much of the KV cache each layer has. Which layers have a sliding window or a recurrent state
 * is often in llama.cpp's code alone, so what was seen comes before what the file says. */
#pragma once

#include "frameworks/ggml/forecast.h"

/* Fills in the model's layers, and may correct the context's length. False if it cannot tell. */
bool size_caches(const struct analysis *analysis, struct basis *basis);
