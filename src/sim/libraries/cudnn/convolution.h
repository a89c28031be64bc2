/* How much workspace cuDNN's convolutions take. */
#pragma once

#include "sim/libraries/cudnn/tensor.h"

#pragma GCC visibility push(hidden)

/* In a backward pass, one of these stands for its gradient. */
struct convolution {
    struct tensor input, filter, output;
};

/* For the engine that uses tensor cores, or 0 if there is none. Another engine needs no room. */
size_t convolution_workspace(const struct convolution *convolution);

#pragma GCC visibility pop
