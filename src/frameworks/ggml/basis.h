/* Fits the forecast to what the failed run was seen to allocate, or to plan. */
#pragma once

#include "frameworks/ggml/forecast.h"

/* The context that is planned for if llama.cpp had not chosen one. --fit goes no lower. */
enum { USUAL_CONTEXT = 4096 };

/* NULL if no forecast can be trusted; `why_not` then gets the reason, as a clause. It belongs to
 * the analysis. */
const struct basis *basis_of(struct analysis *analysis, const struct attempt *attempt,
                             const char **why_not);
