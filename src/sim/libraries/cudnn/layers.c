/* cuDNN's handle, and the layers of its older interface other than recurrent ones. */
#include <stdlib.h>

#include "sim/libraries/cudnn/tensor.h"
#include "sim/libraries/library.h"

struct handle {
    void *stream;
};

/* Only channels-last kernels need room: two partial sums for each channel and multiprocessor. */
static int size_batch_norm_workspace(const struct tensor *x, size_t *bytes) {
    size_t sums = is_channels_last(x) ? 2 * (size_t)(x->sizes[1] * card_multiprocessors()) : 0;
    *bytes = allowed("cuDNN's workspace for batch norm", sums * sizeof(float));
    return CUDNN_SUCCESS;
}

int cudnnGetBatchNormalizationForwardTrainingExWorkspaceSize(void *handle, int mode, int fusion,
                                                             const struct tensor *x, void *z,
                                                             void *y, void *statistics,
                                                             void *activation, size_t *bytes) {
    return size_batch_norm_workspace(x, bytes);
}

int cudnnGetBatchNormalizationBackwardExWorkspaceSize(void *handle, int mode, int fusion,
                                                      const struct tensor *x, void *y, void *dy,
                                                      void *dz, void *dx, void *statistics,
                                                      void *activation, size_t *bytes) {
    return size_batch_norm_workspace(x, bytes);
}

/* A fused activation keeps one bit for each element. PyTorch fuses none. */
int cudnnGetBatchNormalizationTrainingExReserveSpaceSize(void *handle, int mode, int fusion,
                                                         void *activation, const struct tensor *x,
                                                         size_t *bytes) {
    *bytes = allowed("cuDNN's reserve for batch norm", fusion ? tensor_elements(x) / 8 : 0);
    return CUDNN_SUCCESS;
}

struct ctc_loss {
    int longest_label;
};

int cudnnSetCTCLossDescriptor_v9(struct ctc_loss *loss, int type, int normalisation,
                                 int gradient_mode, int longest_label) {
    loss->longest_label = longest_label;
    return CUDNN_SUCCESS;
}

int cudnnSetCTCLossDescriptor_v8(struct ctc_loss *loss, int type, int normalisation,
                                 int gradient_mode, int longest_label) {
    return cudnnSetCTCLossDescriptor_v9(loss, type, normalisation, gradient_mode, longest_label);
}

/* The softmax of the scores, which are time by batch by class, and the forward and backward
 * variables of each label with its blanks. */
static int size_ctc_workspace(const struct tensor *scores, size_t longest_label, size_t *bytes) {
    size_t variables = 2 * (size_t)(scores->sizes[0] * scores->sizes[1]) * (2 * longest_label + 1);
    *bytes = allowed("cuDNN's workspace for CTC loss",
                     (tensor_elements(scores) + variables) * sizeof(float));
    return CUDNN_SUCCESS;
}

int cudnnGetCTCLossWorkspaceSize(void *handle, const struct tensor *scores, void *gradients,
                                 const int *labels, const int *label_lengths,
                                 const int *input_lengths, int algorithm, void *loss,
                                 size_t *bytes) {
    size_t longest_label = 0;
    for (int64_t i = 0; i < scores->sizes[1]; i++)
        longest_label = larger(longest_label, (size_t)label_lengths[i]);
    return size_ctc_workspace(scores, longest_label, bytes);
}

int cudnnGetCTCLossWorkspaceSize_v8(void *handle, int algorithm, const struct ctc_loss *loss,
                                    const struct tensor *scores, void *gradients, size_t *bytes) {
    return size_ctc_workspace(scores, (size_t)loss->longest_label, bytes);
}

/* clang-format off */
MAKES_OBJECT(cudnnCreate, cudnnDestroy, struct handle, CUDNN_NO_HOST_MEMORY)
KEEPS_SETTING(cudnnSetStream, cudnnGetStream, struct handle, stream)

SUCCEEDS(cudnnBatchNormalizationForwardInference) SUCCEEDS(cudnnBatchNormalizationForwardTraining)
SUCCEEDS(cudnnBatchNormalizationForwardTrainingEx) SUCCEEDS(cudnnBatchNormalizationBackward)
SUCCEEDS(cudnnBatchNormalizationBackwardEx)

MAKES_OBJECT(cudnnCreateCTCLossDescriptor, cudnnDestroyCTCLossDescriptor, struct ctc_loss,
             CUDNN_NO_HOST_MEMORY)
SUCCEEDS(cudnnSetCTCLossDescriptor) SUCCEEDS(cudnnSetCTCLossDescriptorEx)
SUCCEEDS(cudnnCTCLoss) SUCCEEDS(cudnnCTCLoss_v8)

MAKES_TOKEN(cudnnCreateSpatialTransformerDescriptor)
SUCCEEDS(cudnnDestroySpatialTransformerDescriptor) SUCCEEDS(cudnnSetSpatialTransformerNdDescriptor)
SUCCEEDS(cudnnSpatialTfGridGeneratorForward) SUCCEEDS(cudnnSpatialTfGridGeneratorBackward)
SUCCEEDS(cudnnSpatialTfSamplerForward) SUCCEEDS(cudnnSpatialTfSamplerBackward)

MAKES_TOKEN(cudnnCreateActivationDescriptor) SUCCEEDS(cudnnDestroyActivationDescriptor)
SUCCEEDS(cudnnSetActivationDescriptor) SUCCEEDS(cudnnActivationForward)
SUCCEEDS(cudnnActivationBackward) SUCCEEDS(cudnnSoftmaxForward) SUCCEEDS(cudnnSoftmaxBackward)
SUCCEEDS(cudnnAddTensor)

MAKES_TOKEN(cudnnCreatePoolingDescriptor) SUCCEEDS(cudnnDestroyPoolingDescriptor)
SUCCEEDS(cudnnSetPooling2dDescriptor) SUCCEEDS(cudnnSetPoolingNdDescriptor)
SUCCEEDS(cudnnPoolingForward) SUCCEEDS(cudnnPoolingBackward)
