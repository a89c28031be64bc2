/* cuDNN's recurrent networks: where the weights lie, and how much room a pass takes. */
#include <stdlib.h>

#include "sim/libraries/cudnn/tensor.h"
#include "sim/libraries/library.h"

enum cell { CELL_RELU, CELL_TANH, CELL_LSTM, CELL_GRU };
enum bias { BIAS_NONE, BIAS_INPUT, BIAS_BOTH, BIAS_RECURRENT };

struct dropout {
    float probability;
};

struct rnn {
    enum cell cell;
    enum bias bias;
    int type;
    bool skips_input, has_dropout;
    /* `output` is less than `hidden` in an LSTM with a projection. */
    size_t input, hidden, output, layers, directions;
};

struct sequences {
    size_t steps; /* of all the sequences together */
};

/* One generator of 48 bytes for each thread that the card runs at once. */
int cudnnDropoutGetStatesSize(void *handle, size_t *bytes) {
    *bytes = allowed("cuDNN's state for dropout", (size_t)card_multiprocessors() * 1024 * 48);
    return CUDNN_SUCCESS;
}

int cudnnSetDropoutDescriptor(struct dropout *dropout, void *handle, float probability) {
    dropout->probability = probability;
    return CUDNN_SUCCESS;
}

int cudnnRestoreDropoutDescriptor(struct dropout *dropout, void *handle, float probability) {
    return cudnnSetDropoutDescriptor(dropout, handle, probability);
}

int cudnnSetRNNDescriptor_v8(struct rnn *rnn, int algorithm, enum cell cell, enum bias bias,
                             int is_bidirectional, int skips_input, int type, int precision,
                             int math, int input, int hidden, int projection, int layers,
                             const struct dropout *dropout) {
    if (input < 1 || hidden < 1 || layers < 1)
        return CUDNN_BAD_PARAM;
    *rnn = (struct rnn){
        .cell = cell,
        .bias = bias,
        .type = type,
        .skips_input = skips_input,
        .has_dropout = dropout && dropout->probability > 0,
        .input = (size_t)input,
        .hidden = (size_t)hidden,
        .output = (size_t)(projection > 0 ? projection : hidden),
        .layers = (size_t)layers,
        .directions = is_bidirectional ? 2 : 1,
    };
    return CUDNN_SUCCESS;
}

int cudnnSetRNNDataDescriptor(struct sequences *sequences, int type, int layout, int longest,
                              int batch, int width, const int lengths[]) {
    enum { LAYOUT_PACKED = 1 };
    sequences->steps = 0;
    for (int i = 0; i < batch; i++)
        sequences->steps += (size_t)(layout == LAYOUT_PACKED ? lengths[i] : longest);
    return CUDNN_SUCCESS;
}

static size_t gates_of(const struct rnn *rnn) {
    return rnn->cell == CELL_LSTM ? 4 : rnn->cell == CELL_GRU ? 3 : 1;
}

/* A pseudo-layer is one direction of a layer. Its linear parts are numbered: one for each gate's
 * input, one for each gate's recurrence, then the projection. */
static size_t parts_of(const struct rnn *rnn) { return 2 * gates_of(rnn) + 1; }

struct matrix {
    size_t rows, columns;
};
typedef struct matrix part_shape(const struct rnn *rnn, size_t pseudo_layer, size_t part);

static struct matrix weight_shape(const struct rnn *rnn, size_t pseudo_layer, size_t part) {
    size_t gates = gates_of(rnn);
    if (part == 2 * gates)
        return (struct matrix){rnn->output < rnn->hidden ? rnn->output : 0, rnn->hidden};
    if (part >= gates)
        return (struct matrix){rnn->hidden, rnn->output};
    if (pseudo_layer >= rnn->directions)
        return (struct matrix){rnn->hidden, rnn->directions * rnn->output};
    return (struct matrix){rnn->hidden, rnn->skips_input ? 0 : rnn->input};
}

static struct matrix bias_shape(const struct rnn *rnn, size_t pseudo_layer, size_t part) {
    size_t gates = gates_of(rnn);
    enum bias side = part < gates ? BIAS_INPUT : BIAS_RECURRENT;
    bool exists = part < 2 * gates && (rnn->bias == BIAS_BOTH || rnn->bias == side);
    return (struct matrix){exists ? rnn->hidden : 0, 1};
}

/* Of the first `count` parts, through all pseudo-layers in order. */
static size_t bytes_of_parts(const struct rnn *rnn, part_shape shape_of, size_t count) {
    size_t elements = 0;
    for (size_t i = 0; i < count; i++) {
        struct matrix shape = shape_of(rnn, i / parts_of(rnn), i % parts_of(rnn));
        elements += shape.rows * shape.columns;
    }
    return elements * bytes_of_cudnn_type(rnn->type);
}

static size_t bytes_of_all(const struct rnn *rnn, part_shape shape_of) {
    return bytes_of_parts(rnn, shape_of, rnn->layers * rnn->directions * parts_of(rnn));
}

int cudnnGetRNNWeightSpaceSize(void *handle, const struct rnn *rnn, size_t *bytes) {
    *bytes = bytes_of_all(rnn, weight_shape) + bytes_of_all(rnn, bias_shape);
    return CUDNN_SUCCESS;
}

static void locate(const struct rnn *rnn, part_shape shape_of, size_t pseudo_layer, size_t part,
                   uintptr_t start, struct tensor *tensor, uintptr_t *address) {
    struct matrix shape = shape_of(rnn, pseudo_layer, part);
    bool exists = shape.rows && shape.columns;
    if (tensor)
        set_packed(tensor, rnn->type, exists ? 3 : 0,
                   (int[]){1, (int)shape.rows, (int)shape.columns});
    size_t offset = bytes_of_parts(rnn, shape_of, pseudo_layer * parts_of(rnn) + part);
    if (address)
        *address = exists ? start + offset : 0;
}

/* All the matrices come first, then all the biases. */
int cudnnGetRNNWeightParams(void *handle, const struct rnn *rnn, unsigned pseudo_layer,
                            size_t space_bytes, uintptr_t space, unsigned part,
                            struct tensor *weight, uintptr_t *weight_address, struct tensor *bias,
                            uintptr_t *bias_address) {
    if (pseudo_layer >= rnn->layers * rnn->directions || part >= parts_of(rnn))
        return CUDNN_BAD_PARAM;
    locate(rnn, weight_shape, pseudo_layer, part, space, weight, weight_address);
    locate(rnn, bias_shape, pseudo_layer, part, space + bytes_of_all(rnn, weight_shape), bias,
           bias_address);
    return CUDNN_SUCCESS;
}

/* What the backward pass needs of each step, in each direction. An LSTM keeps its four gates and
 * its cell, and a GRU both halves of its three gates. What passes between layers is kept too, and
 * with dropout so are its mask and what is left. */
static size_t reserve_for_step(const struct rnn *rnn) {
    size_t states = rnn->cell == CELL_LSTM ? 5 : rnn->cell == CELL_GRU ? 6 : 1;
    size_t unprojected = rnn->output < rnn->hidden;
    size_t element = bytes_of_cudnn_type(rnn->type);
    size_t between_layers = rnn->output * (rnn->has_dropout ? 2 * element + 1 : element);
    return rnn->layers * (states + unprojected) * rnn->hidden * element +
           (rnn->layers - 1) * between_layers;
}

/* One layer's gates, and its input and output if there are other layers. */
static size_t workspace_for_step(const struct rnn *rnn) {
    size_t between_layers = smaller(rnn->layers - 1, 2) * rnn->output;
    return (gates_of(rnn) * rnn->hidden + between_layers) * bytes_of_cudnn_type(rnn->type);
}

int cudnnGetRNNTempSpaceSizes(void *handle, const struct rnn *rnn, int is_training,
                              const struct sequences *sequences, size_t *workspace,
                              size_t *reserve) {
    size_t steps = sequences->steps * rnn->directions;
    size_t reordered_weights = bytes_of_all(rnn, weight_shape);
    if (workspace)
        *workspace = allowed("cuDNN's workspace for a recurrent network",
                             steps * workspace_for_step(rnn) + reordered_weights);
    if (reserve)
        *reserve = allowed("cuDNN's reserve for a recurrent network",
                           is_training ? steps * reserve_for_step(rnn) : 0);
    return CUDNN_SUCCESS;
}

/* clang-format off */
MAKES_OBJECT(cudnnCreateDropoutDescriptor, cudnnDestroyDropoutDescriptor, struct dropout,
             CUDNN_NO_HOST_MEMORY)
MAKES_OBJECT(cudnnCreateRNNDescriptor, cudnnDestroyRNNDescriptor, struct rnn, CUDNN_NO_HOST_MEMORY)
MAKES_OBJECT(cudnnCreateRNNDataDescriptor, cudnnDestroyRNNDataDescriptor, struct sequences,
             CUDNN_NO_HOST_MEMORY)
SUCCEEDS(cudnnRNNForward) SUCCEEDS(cudnnRNNBackwardData_v8) SUCCEEDS(cudnnRNNBackwardWeights_v8)
