#include "tensors/inference.h"

#include "load/place.h"
#include "tensors/activity.h"

#include <string.h>

struct inference {
    const struct memory *memory;
    struct catalog *catalog;
    enum activity *activities; /* by Python stack */
    GHashTable *operations;    /* struct operation, by native stack */
    GHashTable *weight_shapes; /* a set of outline() */
    size_t last_block, last_forward, last_outside_backward;
};

/* A weight's gradient may be made transposed. */
static void *outline(const struct shape *shape) {
    uint64_t items = 1, largest = 0;
    for (size_t i = 0; i < shape->rank; i++) {
        items *= shape->sizes[i];
        largest = MAX(largest, shape->sizes[i]);
    }
    return GSIZE_TO_POINTER(items ^ largest << 40);
}

static enum activity activity_at(const struct inference *inference, uint32_t python_stack) {
    return python_stack < inference->memory->stacks->len
               ? inference->activities[python_stack]
               : activity_of(catalog_python_stack(inference->catalog, python_stack));
}

struct inference *inference_new(const struct memory *memory) {
    struct inference *inference = g_new(struct inference, 1);
    *inference = (struct inference){.memory = memory,
                                    .catalog = memory->process->catalog,
                                    .activities = g_new(enum activity, memory->stacks->len),
                                    .operations = g_hash_table_new_full(NULL, NULL, NULL, g_free),
                                    .weight_shapes = g_hash_table_new(NULL, NULL)};
    for (guint stack = 0; stack < memory->stacks->len; stack++) {
        enum activity activity = activity_of(catalog_python_stack(inference->catalog, stack));
        size_t last = stack ? memory_stack_history(memory, stack)->last_offset : 0;
        inference->activities[stack] = activity;
        inference->last_block = MAX(inference->last_block, last);
        if (activity == DOING_FORWARD)
            inference->last_forward = MAX(inference->last_forward, last);
        if (activity != DOING_BACKWARD && activity != DOING_RECOMPUTE)
            inference->last_outside_backward = MAX(inference->last_outside_backward, last);
    }
    for (guint shape = 1; shape < memory->first_stacks->len; shape++)
        if (activity_at(inference, g_array_index(memory->first_stacks, uint32_t, shape)) ==
            DOING_WEIGHTS)
            g_hash_table_add(inference->weight_shapes,
                             outline(catalog_shape(inference->catalog, shape)));
    return inference;
}

void inference_free(struct inference *inference) {
    g_free(inference->activities);
    g_hash_table_unref(inference->operations);
    g_hash_table_unref(inference->weight_shapes);
    g_free(inference);
}

struct operation inferred_operation(struct inference *inference, struct trace_site site) {
    void *key = GUINT_TO_POINTER(site.native_stack);
    struct operation *operation = g_hash_table_lookup(inference->operations, key);
    if (!operation) {
        struct strings *callers = strings_current();
        strings_set_current(catalog_strings(inference->catalog));
        operation = g_new0(struct operation, 1);
        const GArray *stack = catalog_native_stack(inference->catalog, site.native_stack);
        FOR_EACH(const struct framework, framework, frameworks)
            if (framework->read_operation)
                framework->read_operation(stack, operation);
        g_hash_table_insert(inference->operations, key, operation);
        strings_set_current(callers);
    }
    return *operation;
}

static enum role role_in_backward(const struct inference *inference,
                                  const struct allocation *allocation, unsigned traits) {
    const struct shape *shape = catalog_shape(inference->catalog, allocation->site.shape);
    bool outlived_pass = memory_holds(inference->memory, allocation) &&
                         allocation->offset < inference->last_outside_backward;
    bool is_like_weight = shape && g_hash_table_contains(inference->weight_shapes, outline(shape));
    return outlived_pass || is_like_weight || (traits & KEEPS_GRADIENT) ? ROLE_GRADIENT
                                                                        : ROLE_TEMPORARY;
}

/* What is freed only after the last allocation went with the program. */
static bool frees_as_it_goes(const struct inference *inference,
                             const struct stack_history *history) {
    return history->freed && history->first_free_offset < inference->last_block;
}

static enum role role_in_step(const struct inference *inference,
                              const struct allocation *allocation,
                              const struct stack_history *history, unsigned traits) {
    if (memory_holds(inference->memory, allocation) && allocation->offset < inference->last_forward)
        return ROLE_OPTIMIZER;
    bool is_state = (traits & MAKES_STATE) || history->last_offset < inference->last_forward;
    return is_state && !frees_as_it_goes(inference, history) ? ROLE_OPTIMIZER : ROLE_TEMPORARY;
}

static enum role role_elsewhere(const struct inference *inference,
                                const struct stack_history *history, unsigned traits) {
    if (!frees_as_it_goes(inference, history) || history->freed * 2 < history->made)
        return ROLE_UNKNOWN;
    return traits & COPIES ? ROLE_INPUT : ROLE_TEMPORARY;
}

static enum role role_of_direct(const GArray *native_stack) {
    static const char *const with_workspaces[] = {"cuBLAS",   "cuDNN",    "cuFFT",
                                                  "cuSOLVER", "cuSPARSE", NULL};
    const char *library = library_in(native_stack) ?: "";
    if (strcmp(library, "NCCL") == 0)
        return ROLE_COMMUNICATION;
    return g_strv_contains(with_workspaces, library) ? ROLE_WORKSPACE : ROLE_UNKNOWN;
}

enum role inferred_role(struct inference *inference, const struct allocation *allocation) {
    struct trace_site site = allocation->site;
    enum activity activity = activity_at(inference, site.python_stack);
    /* A framework reuses a pinned buffer for anything. */
    if (allocation->where == ON_HOST && activity == DOING_INPUT)
        return ROLE_INPUT;
    if (activity == DOING_CACHE && allocation->where != ON_HOST)
        return ROLE_KV_CACHE;
    struct operation operation = inferred_operation(inference, site);
    if (!allocation->pool)
        return operation.direct_role
                   ?: role_of_direct(catalog_native_stack(inference->catalog, site.native_stack));

    const struct stack_history *history =
        memory_stack_history(inference->memory, site.python_stack);
    if (operation.role)
        return operation.role;
    switch (activity == DOING_OTHER && operation.node ? DOING_BACKWARD : activity) {
    case DOING_WEIGHTS:
        return ROLE_PARAMETER;
    case DOING_INPUT:
        return ROLE_INPUT;
    case DOING_FORWARD:
    case DOING_RECOMPUTE:
        return ROLE_ACTIVATION;
    case DOING_BACKWARD:
        return role_in_backward(inference, allocation, operation.traits);
    case DOING_STEP:
        return role_in_step(inference, allocation, history, operation.traits);
    case DOING_STATE:
        return ROLE_OPTIMIZER;
    case DOING_COMMUNICATION:
        return ROLE_COMMUNICATION;
    default:
        if (allocation->pool->framework->outputs_share_stacks) /* its feed labels the temporaries */
            return allocation->name ? ROLE_TEMPORARY : ROLE_UNKNOWN;
        return site.python_stack ? role_elsewhere(inference, history, operation.traits)
                                 : ROLE_UNKNOWN;
    }
}
