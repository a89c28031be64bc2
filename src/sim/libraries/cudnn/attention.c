#include "sim/libraries/cudnn/attention.h"

/* Scores, the gradient of the probabilities, and the gradients of query, key and value. */
enum { PRODUCTS_OF_BACKWARD = 5, BYTES_OF_SCORE = 2 };

/* Where several heads of the query share one of the key, each makes a gradient of its own. */
static size_t bytes_for_shared_heads(const struct tensor *query, const struct tensor *shared) {
    size_t sharers = (size_t)(query->sizes[1] / shared->sizes[1]);
    return sharers > 1 ? sharers * tensor_elements(shared) * bytes_of_cudnn_type(shared->type) : 0;
}

size_t attention_workspace(const struct attention *attention) {
    const struct tensor *query = &attention->query;
    if (tensor_elements(query) && tensor_elements(&attention->key) &&
        tensor_elements(&attention->value)) {
        size_t rows = (size_t)(query->sizes[0] * query->sizes[1] * query->sizes[2]);
        return (tensor_elements(query) + rows) * sizeof(float) +
               bytes_for_shared_heads(query, &attention->key) +
               bytes_for_shared_heads(query, &attention->value);
    }
    /* cudnn_frontend gives no accumulator when the pass must be deterministic or the bias needs a
     * gradient. The engine then stores the gradient of all the scores. */
    if (attention->products >= PRODUCTS_OF_BACKWARD && !attention->has_accumulator)
        return attention->largest_virtual_product * BYTES_OF_SCORE;
    return 0;
}
