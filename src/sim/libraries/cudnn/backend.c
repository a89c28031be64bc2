/* cuDNN's graph interface. A program describes tensors, operations on them and a graph of those,
 * asks the heuristics for engines, makes a plan of one, and runs it. Each descriptor keeps a copy
 * of the little that it needs of those that it is given, since they may be destroyed first. */
#include <stdlib.h>
#include <string.h>

#include "sim/libraries/cudnn/attention.h"
#include "sim/libraries/cudnn/convolution.h"
#include "sim/libraries/cudnn/tensor.h"
#include "sim/libraries/library.h"
#include "sim/notes.h"

enum attribute {
    HEURISTICS_GRAPH = 201,
    HEURISTICS_RESULTS = 202,
    CONFIGURATION_ENGINE = 300,
    CONFIGURATION_WORKSPACE = 303,
    CONFIGURATION_SHARED_MEMORY = 304,
    PLAN_CONFIGURATION = 401,
    PLAN_WORKSPACE = 402,
    FORWARD_FILTER = 703,
    FORWARD_INPUT = 704,
    FORWARD_OUTPUT = 705,
    BACKWARD_DATA_FILTER = 709,
    BACKWARD_DATA_INPUT = 710,
    BACKWARD_DATA_OUTPUT = 711,
    BACKWARD_FILTER_FILTER = 715,
    BACKWARD_FILTER_INPUT = 716,
    BACKWARD_FILTER_OUTPUT = 717,
    GRAPH_OPERATIONS = 801,
    GRAPH_ENGINE_COUNT = 802,
    TENSOR_TYPE = 901,
    TENSOR_SIZES = 902,
    TENSOR_STRIDES = 903,
    TENSOR_IS_VIRTUAL = 907,
    ENGINE_GRAPH = 1300,
    ENGINE_INDEX = 1301,
    ENGINE_NUMERICAL_NOTES = 1303,
    PRODUCT_RESULT = 1522,
    ATTENTION_BACKWARD_QUERY = 2851,
    ATTENTION_BACKWARD_KEY = 2852,
    ATTENTION_BACKWARD_VALUE = 2853,
};
enum { TYPE_DESCRIPTOR = 15, NOTE_TENSOR_CORE = 0 };

/* What a graph needs. If a convolution has a workspace, engine 0 takes it and engine 1 does
 * without, so that a program that is short of memory falls back as it would on a real card. */
struct needs {
    size_t convolution, attention;
};

struct engine {
    struct needs needs;
    int64_t index;
};

struct descriptor {
    /* Of a tensor. */
    struct tensor tensor;
    bool is_virtual;
    /* Of an operation. */
    struct convolution convolution;
    struct attention attention;
    /* Of a graph, and all that is made from one. */
    struct engine engine;
};

static int64_t engine_count(struct needs needs) { return needs.convolution ? 2 : 1; }

static size_t convolution_bytes(struct engine engine) {
    return engine.index == 0 ? engine.needs.convolution : 0;
}

static struct needs needs_of(int64_t count, struct descriptor *const operations[]) {
    struct needs needs = {0};
    struct attention whole = {0};
    for (int64_t i = 0; i < count; i++) {
        const struct attention *part = &operations[i]->attention;
        needs.convolution += convolution_workspace(&operations[i]->convolution);
        needs.attention += attention_workspace(part);
        whole.products += part->products;
        whole.has_accumulator |= part->has_accumulator;
        whole.largest_virtual_product =
            larger(whole.largest_virtual_product, part->largest_virtual_product);
    }
    needs.attention += attention_workspace(&whole);
    return needs;
}

static void take_descriptor(struct descriptor *owner, enum attribute attribute,
                            const struct descriptor *given) {
    switch (attribute) {
    case FORWARD_INPUT:
    case BACKWARD_DATA_INPUT:
    case BACKWARD_FILTER_INPUT:
        owner->convolution.input = given->tensor;
        break;
    case FORWARD_FILTER:
    case BACKWARD_DATA_FILTER:
    case BACKWARD_FILTER_FILTER:
        owner->convolution.filter = given->tensor;
        break;
    case FORWARD_OUTPUT:
    case BACKWARD_DATA_OUTPUT:
    case BACKWARD_FILTER_OUTPUT:
        owner->convolution.output = given->tensor;
        break;
    case PRODUCT_RESULT:
        owner->attention.products = 1;
        owner->attention.has_accumulator = !given->is_virtual && given->tensor.type == CUDNN_FLOAT;
        owner->attention.largest_virtual_product =
            given->is_virtual ? tensor_elements(&given->tensor) : 0;
        break;
    case ATTENTION_BACKWARD_QUERY:
        owner->attention.query = given->tensor;
        break;
    case ATTENTION_BACKWARD_KEY:
        owner->attention.key = given->tensor;
        break;
    case ATTENTION_BACKWARD_VALUE:
        owner->attention.value = given->tensor;
        break;
    case HEURISTICS_GRAPH:
    case ENGINE_GRAPH:
        owner->engine.needs = given->engine.needs;
        break;
    case CONFIGURATION_ENGINE:
    case PLAN_CONFIGURATION:
        owner->engine = given->engine;
        break;
    default:
        break;
    }
}

int cudnnBackendSetAttribute(struct descriptor *descriptor, enum attribute attribute, int type,
                             int64_t count, const void *values) {
    struct tensor *tensor = &descriptor->tensor;
    if (count <= 0)
        return count ? CUDNN_BAD_PARAM : CUDNN_SUCCESS;
    switch (attribute) {
    case TENSOR_SIZES:
    case TENSOR_STRIDES:
        if (count > MOST_DIMENSIONS)
            return CUDNN_BAD_PARAM;
        tensor->rank = (int)count;
        memcpy(attribute == TENSOR_SIZES ? tensor->sizes : tensor->strides, values,
               (size_t)count * sizeof(int64_t));
        break;
    case TENSOR_TYPE:
        tensor->type = *(const int *)values;
        break;
    case TENSOR_IS_VIRTUAL:
        descriptor->is_virtual = *(const bool *)values;
        break;
    case GRAPH_OPERATIONS:
        descriptor->engine.needs = needs_of(count, values);
        break;
    case ENGINE_INDEX:
        descriptor->engine.index = *(const int64_t *)values;
        break;
    default:
        if (type == TYPE_DESCRIPTOR && *(void *const *)values)
            take_descriptor(descriptor, attribute, *(struct descriptor *const *)values);
    }
    return CUDNN_SUCCESS;
}

/* Stores an attribute that has one value, if there is room, and gives the count. */
static int64_t one_value(int64_t room, void *values, const void *value, size_t bytes) {
    if (room > 0)
        memcpy(values, value, bytes);
    return 1;
}
#define ONE_VALUE(type, value) one_value(room, values, &(type){(type)(value)}, sizeof(type))

/* Descriptors are given back by filling in those that the caller has made. */
static int64_t get_attribute(struct engine engine, enum attribute attribute, int64_t room,
                             void *values) {
    struct descriptor **results = values;
    switch (attribute) {
    case HEURISTICS_RESULTS:
        for (int64_t i = 0; i < room && i < engine_count(engine.needs); i++)
            results[i]->engine = (struct engine){engine.needs, i};
        return engine_count(engine.needs);
    case CONFIGURATION_ENGINE:
    case PLAN_CONFIGURATION:
        if (room > 0)
            results[0]->engine = engine;
        return 1;
    case CONFIGURATION_WORKSPACE:
    case PLAN_WORKSPACE:
        return ONE_VALUE(int64_t, convolution_bytes(engine) + engine.needs.attention);
    case CONFIGURATION_SHARED_MEMORY:
        return ONE_VALUE(int32_t, 0);
    case GRAPH_ENGINE_COUNT:
        return ONE_VALUE(int64_t, engine_count(engine.needs));
    case ENGINE_INDEX:
        return ONE_VALUE(int64_t, engine.index);
    case ENGINE_NUMERICAL_NOTES: /* by which PyTorch leaves the engine out if TF32 is forbidden */
        return convolution_bytes(engine) ? ONE_VALUE(int, NOTE_TENSOR_CORE) : 0;
    default: /* knobs, and other lists that may be empty */
        return 0;
    }
}

int cudnnBackendGetAttribute(const struct descriptor *descriptor, enum attribute attribute,
                             int type, int64_t room, int64_t *count, void *values) {
    int64_t available = get_attribute(descriptor->engine, attribute, values ? room : 0, values);
    if (count)
        *count = values && room > 0 && room < available ? room : available;
    return CUDNN_SUCCESS;
}

int cudnnBackendCreateDescriptor(int type, struct descriptor **descriptor) {
    return (*descriptor = calloc(1, sizeof **descriptor)) ? CUDNN_SUCCESS : CUDNN_NO_HOST_MEMORY;
}

int cudnnBackendDestroyDescriptor(struct descriptor *descriptor) {
    free(descriptor);
    return CUDNN_SUCCESS;
}

int cudnnBackendFinalize(struct descriptor *descriptor) { return CUDNN_SUCCESS; }

/* A plan may be made and never run, so only now is its workspace part of the answer. */
int cudnnBackendExecute(void *handle, const struct descriptor *plan, void *addresses) {
    note_allowance("cuDNN's workspace for a convolution", convolution_bytes(plan->engine));
    note_allowance("cuDNN's workspace for attention", plan->engine.needs.attention);
    return CUDNN_SUCCESS;
}
