/* Tensors, and the descriptors that cuDNN's older interface has for them and for filters. */
#include "sim/libraries/cudnn/tensor.h"

#include <stdlib.h>

#include "sim/libraries/library.h"

enum { FORMAT_NCHW, FORMAT_NHWC };

size_t bytes_of_cudnn_type(int type) {
    enum { INT32 = 4, INT64 = 10 };
    switch (type) {
    case CUDNN_DOUBLE:
    case INT64:
        return 8;
    case CUDNN_FLOAT:
    case INT32:
        return 4;
    case CUDNN_HALF:
    case CUDNN_BFLOAT16:
        return 2;
    default:
        return 1;
    }
}

size_t tensor_elements(const struct tensor *tensor) {
    size_t elements = tensor->rank > 0;
    for (int i = 0; i < tensor->rank; i++)
        elements *= (size_t)tensor->sizes[i];
    return elements;
}

bool is_channels_last(const struct tensor *tensor) { return tensor->strides[1] == 1; }

void set_packed(struct tensor *tensor, int type, int rank, const int sizes[]) {
    *tensor = (struct tensor){.type = type, .rank = rank};
    int64_t stride = 1;
    for (int i = rank - 1; i >= 0; i--) {
        tensor->sizes[i] = sizes[i];
        tensor->strides[i] = stride;
        stride *= sizes[i];
    }
}

static void move_channels_last(struct tensor *tensor) {
    for (int i = 2; i < tensor->rank; i++)
        tensor->strides[i] *= tensor->sizes[1];
    tensor->strides[1] = 1;
}

int cudnnSetTensorNdDescriptorEx(struct tensor *tensor, int format, int type, int rank,
                                 const int sizes[]) {
    if (rank < 0 || rank > MOST_DIMENSIONS)
        return CUDNN_BAD_PARAM;
    set_packed(tensor, type, rank, sizes);
    if (format == FORMAT_NHWC)
        move_channels_last(tensor);
    return CUDNN_SUCCESS;
}

int cudnnSetTensorNdDescriptor(struct tensor *tensor, int type, int rank, const int sizes[],
                               const int strides[]) {
    int status = cudnnSetTensorNdDescriptorEx(tensor, FORMAT_NCHW, type, rank, sizes);
    for (int i = 0; status == CUDNN_SUCCESS && i < rank; i++)
        tensor->strides[i] = strides[i];
    return status;
}

int cudnnSetTensor4dDescriptor(struct tensor *tensor, int format, int type, int n, int c, int h,
                               int w) {
    return cudnnSetTensorNdDescriptorEx(tensor, format, type, 4, (int[]){n, c, h, w});
}

int cudnnSetFilterNdDescriptor(struct tensor *filter, int type, int format, int rank,
                               const int sizes[]) {
    return cudnnSetTensorNdDescriptorEx(filter, format, type, rank, sizes);
}

int cudnnSetFilter4dDescriptor(struct tensor *filter, int type, int format, int k, int c, int h,
                               int w) {
    return cudnnSetTensor4dDescriptor(filter, format, type, k, c, h, w);
}

int cudnnGetTensorNdDescriptor(const struct tensor *tensor, int room, int *type, int *rank,
                               int sizes[], int strides[]) {
    *type = tensor->type;
    *rank = tensor->rank;
    for (int i = 0; i < tensor->rank && i < room; i++) {
        sizes[i] = (int)tensor->sizes[i];
        if (strides)
            strides[i] = (int)tensor->strides[i];
    }
    return CUDNN_SUCCESS;
}

int cudnnGetFilterNdDescriptor(const struct tensor *filter, int room, int *type, int *format,
                               int *rank, int sizes[]) {
    *format = is_channels_last(filter) ? FORMAT_NHWC : FORMAT_NCHW;
    return cudnnGetTensorNdDescriptor(filter, room, type, rank, sizes, NULL);
}

/* clang-format off */
MAKES_OBJECT(cudnnCreateTensorDescriptor, cudnnDestroyTensorDescriptor, struct tensor,
             CUDNN_NO_HOST_MEMORY)
MAKES_OBJECT(cudnnCreateFilterDescriptor, cudnnDestroyFilterDescriptor, struct tensor,
             CUDNN_NO_HOST_MEMORY)
