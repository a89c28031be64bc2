/* How much workspace cuDNN's attention takes. Only the backward pass takes any. */
#pragma once

#include "sim/libraries/cudnn/tensor.h"

#pragma GCC visibility push(hidden)

/* Each tensor is batch by heads by length by width. A graph has the pass either as one operation,
 * which gives the first three, or spelled out in matrix products, which give the rest. */
struct attention {
    struct tensor query, key, value;
    int products;
    size_t largest_virtual_product; /* in elements; it is the scores */
    bool has_accumulator;           /* the caller has made room for the query's gradient */
};

size_t attention_workspace(const struct attention *attention);

#pragma GCC visibility pop
