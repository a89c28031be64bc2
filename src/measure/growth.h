/* Memory that earlier work should have let go of, and that is still there. None of this needs a
 * failure, but without one trend.h is the stricter judge. */
#pragma once

#include "measure/leak.h"

/* Memory rises from turn to turn of a loop, and not as that of one long job does. It has no leaks
 * unless they are a notable share of the card. */
struct rise rise_of(struct analysis *analysis);

/* Tensors that only a caught exception or a dead cycle keeps, whichever is more. */
struct leftovers {
    uint64_t bytes;
    const struct allocation *largest;
    struct holder holder;
};

struct leftovers leftovers_of(const struct analysis *analysis);
