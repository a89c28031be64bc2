/* Sentences that all of JAX's rules share. */
#pragma once

#include "advice/finding.h"
#include "frameworks/xla/budget.h"

/* jit_step, or: the transfer */
const char *phrase_work(const struct budget *budget);
/* The same, to begin a sentence. */
const char *phrase_work_first(const struct budget *budget);
/* Gives the title, and names any step with its arguments, outputs and temporaries, which are
 * figures too. */
void describe_work(const struct analysis *analysis, const struct budget *budget,
                   struct finding *finding);

/* It frees what the pool gains. */
struct remedy fraction_remedy(const struct analysis *analysis, const struct budget *budget,
                              double fraction);
#define ASYNC_ALLOCATOR "XLA_PYTHON_CLIENT_ALLOCATOR=cuda_async"
