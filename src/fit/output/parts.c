#include "fit/output/parts.h"

#include "base/numbers.h"

static void add(GArray *parts, struct part part) {
    if (part.bytes)
        g_array_append_val(parts, part);
}

static int larger_first(const void *left, const void *right) {
    return descending(((const struct part *)left)->bytes, ((const struct part *)right)->bytes);
}

GArray *parts_of(const struct need *need) {
    static const char *const role_words[ROLE_COUNT] = {[ROLE_UNKNOWN] = "other tensors",
                                                       [ROLE_PARAMETER] = "weights",
                                                       [ROLE_GRADIENT] =
                                                           "gradients, of weights or activations",
                                                       [ROLE_OPTIMIZER] = "optimizer",
                                                       [ROLE_BUFFER] = "buffers",
                                                       [ROLE_ACTIVATION] = "activations",
                                                       [ROLE_TEMPORARY] = "temporaries",
                                                       [ROLE_INPUT] = "inputs",
                                                       [ROLE_WORKSPACE] = "workspaces",
                                                       [ROLE_COMMUNICATION] = "communication",
                                                       [ROLE_KV_CACHE] = "KV cache",
                                                       [ROLE_COMPUTE_BUFFER] = "compute buffers",
                                                       [ROLE_SCRATCH_POOL] = "scratch space"};
    const struct peak *peak = &need->peak;
    GArray *parts = g_array_new(false, false, sizeof(struct part));
    for (enum role role = 0; role < ROLE_COUNT; role++) {
        const char *words = role || need->has_pool ? role_words[role] : "allocations";
        add(parts, (struct part){role_name(role), words, peak->roles[role]});
    }
    add(parts, (struct part){"libraries", "libraries", peak->libraries});
    add(parts, (struct part){"context", "CUDA's own", peak->context});
    add(parts, (struct part){"other_processes", "other processes", peak->other_processes});
    add(parts, (struct part){"gaps", "gaps between tensors", peak->gaps});
    g_array_sort(parts, larger_first);
    return parts;
}
