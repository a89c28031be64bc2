#include "sim/libraries/cudnn/convolution.h"

#include "sim/libraries/library.h"

static bool suits_tensor_cores(int type) {
    int oldest_card = type == CUDNN_HALF ? 70 : 80;
    return type != CUDNN_DOUBLE && card_capability() >= oldest_card;
}

/* Tensor cores read channels innermost, in runs of 16 bytes. Any other tensor is copied. */
static size_t bytes_of_copy(const struct tensor *tensor) {
    size_t channels = (size_t)tensor->sizes[1];
    size_t run = channels * bytes_of_cudnn_type(tensor->type);
    if (!channels || (is_channels_last(tensor) && run % 16 == 0))
        return 0;
    return tensor_elements(tensor) / channels * rounded_up(run, 16);
}

size_t convolution_workspace(const struct convolution *convolution) {
    bool is_depthwise = convolution->filter.sizes[1] == 1 && convolution->input.sizes[1] > 1;
    if (is_depthwise || !suits_tensor_cores(convolution->input.type))
        return 0;
    return bytes_of_copy(&convolution->input) + bytes_of_copy(&convolution->filter) +
           bytes_of_copy(&convolution->output);
}

/* The older interface offers only the algorithm that needs no workspace. */
struct algorithm {
    int number, status;
    float milliseconds;
    size_t workspace;
    int is_deterministic, math, reserved[3];
};

static int offer_algorithm(int number, int *count, struct algorithm *algorithms) {
    enum { MATH_FMA = 3 };
    *count = 1;
    algorithms[0] = (struct algorithm){.number = number, .is_deterministic = 1, .math = MATH_FMA};
    return CUDNN_SUCCESS;
}

#define PASS(pass, number)                                                                         \
    int cudnnGetConvolution##pass##Algorithm_v7(void *handle, void *a, void *b, void *convolution, \
                                                void *c, int room, int *count,                     \
                                                struct algorithm *algorithms) {                    \
        return offer_algorithm(number, count, algorithms);                                         \
    }                                                                                              \
    int cudnnFindConvolution##pass##AlgorithmEx(                                                   \
        void *handle, void *a, void *a_data, void *b, void *b_data, void *convolution, void *c,    \
        void *c_data, int room, int *count, struct algorithm *algorithms) {                        \
        return offer_algorithm(number, count, algorithms);                                         \
    }                                                                                              \
    int cudnnGetConvolution##pass##WorkspaceSize(void *handle, void *a, void *b,                   \
                                                 void *convolution, void *c, int algorithm,        \
                                                 size_t *bytes) {                                  \
        *bytes = 0;                                                                                \
        return CUDNN_SUCCESS;                                                                      \
    }                                                                                              \
    SUCCEEDS(cudnnConvolution##pass)

/* clang-format off */
PASS(Forward, 0) PASS(BackwardData, 1) PASS(BackwardFilter, 1)
MAKES_TOKEN(cudnnCreateConvolutionDescriptor) SUCCEEDS(cudnnDestroyConvolutionDescriptor)
SUCCEEDS(cudnnSetConvolution2dDescriptor) SUCCEEDS(cudnnSetConvolutionNdDescriptor)
SUCCEEDS(cudnnSetConvolutionGroupCount) SUCCEEDS(cudnnSetConvolutionMathType)
SUCCEEDS(cudnnConvolutionBiasActivationForward) SUCCEEDS(cudnnConvolutionBackwardBias)
