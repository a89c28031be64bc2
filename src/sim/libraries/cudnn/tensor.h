/* What both of cuDNN's interfaces know of a tensor. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#pragma GCC visibility push(hidden)

enum cudnn_status {
    CUDNN_SUCCESS = 0,
    CUDNN_BAD_PARAM = 2000,
    CUDNN_NOT_SUPPORTED = 3000,
    CUDNN_NO_HOST_MEMORY = 4003,
};

enum cudnn_type { CUDNN_FLOAT = 0, CUDNN_DOUBLE = 1, CUDNN_HALF = 2, CUDNN_BFLOAT16 = 9 };

enum { MOST_DIMENSIONS = 12 };

/* An image's dimensions are batch, channels, then space, whatever its layout. */
struct tensor {
    int type, rank;
    int64_t sizes[MOST_DIMENSIONS], strides[MOST_DIMENSIONS];
};

size_t bytes_of_cudnn_type(int type);
size_t tensor_elements(const struct tensor *tensor);
bool is_channels_last(const struct tensor *tensor);

/* Gives `tensor` these sizes, with no gaps and the last dimension innermost. */
void set_packed(struct tensor *tensor, int type, int rank, const int sizes[]);

#pragma GCC visibility pop
