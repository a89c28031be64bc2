#include "tensors/identity.h"

#include "tensors/inference.h"

struct identifier {
    const struct catalog *catalog;
    struct inference *inference;
    GHashTable *names;
    bool is_current;            /* the names are of this very moment */
    const struct memory *whole; /* that moment, if Python found a model and missed nothing */
};

static gboolean is_parameter(void *offset, void *name, void *unused) {
    return ((const struct tensor_name *)name)->role == ROLE_PARAMETER;
}

struct identifier *identifier_new(const struct memory *memory, const struct naming *own,
                                  GHashTable *names) {
    struct identifier *identifier = g_new(struct identifier, 1);
    *identifier = (struct identifier){.catalog = memory->process->catalog,
                                      .inference = inference_new(memory),
                                      .names = names,
                                      .is_current = own};
    if (own && own->has_ended && !own->shortfall &&
        g_hash_table_find(identifier->names, is_parameter, NULL))
        identifier->whole = memory;
    return identifier;
}

void identifier_free(struct identifier *identifier) {
    inference_free(identifier->inference);
    g_hash_table_unref(identifier->names);
    g_free(identifier);
}

/* Python has listed the models' state, so what only looks like it is something else. */
static enum role correct(const struct identifier *identifier, const struct allocation *allocation,
                         enum role guess, bool is_named) {
    if (!identifier->whole || !role_is_state(guess) || !memory_holds(identifier->whole, allocation))
        return guess;
    if (guess == ROLE_PARAMETER) /* a model that lives in C++ has no names */
        return is_named ? ROLE_UNKNOWN : guess;
    return is_named ? ROLE_UNKNOWN : ROLE_TEMPORARY;
}

struct identity identify(struct identifier *identifier, const struct allocation *allocation) {
    static const struct tensor_name nameless;
    const struct tensor_name *name =
        g_hash_table_lookup(identifier->names, GSIZE_TO_POINTER(allocation->offset));
    /* A pinned buffer changes hands unseen. */
    if (!name || (allocation->where == ON_HOST && !identifier->is_current))
        name = &nameless;
    struct identity identity = {
        .role = name->role,
        .name = allocation->name ?: name->name,
        .alias = name->alias,
        .module = name->module,
        .is_partial = name->is_partial && !allocation->name,
        .saved_by = name->saved_by,
        .holder = identifier->is_current ? name->holder : nameless.holder,
        .disuse = identifier->is_current ? name->disuse : nameless.disuse,
        .view = name->view,
        .shape = name->view ?: catalog_shape(identifier->catalog, allocation->site.shape),
        .operation = identify_operation(identifier, allocation->site)};
    if (!identity.role) {
        identity.role =
            correct(identifier, allocation, inferred_role(identifier->inference, allocation),
                    name->holder.path);
        identity.is_inferred = identity.role != ROLE_UNKNOWN && !identity.operation.is_role_certain;
    }
    return identity;
}

struct operation identify_operation(struct identifier *identifier, struct trace_site site) {
    return inferred_operation(identifier->inference, site);
}
