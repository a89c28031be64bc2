#include "frameworks/ggml/cache_layers.h"

#include <string.h>
#include <sys/param.h>

enum { BLOCK_ITEMS = 32, F16_BLOCK = 64, F32 = 4 };
/* For a model whose file does not give its window: Llama 4's, the longest that is known. */
enum { LONGEST_WINDOW = 8192 };
#define SAME_SIZE_SHARE 0.99

/* Of 32 items; 0 for a type that is not known. */
static uint64_t block_bytes(const char *type) {
    static const struct {
        const char *name;
        uint64_t bytes;
    } types[] = {{"f32", 128}, {"f16", 64},  {"bf16", 64}, {"q8_0", 34},  {"q5_1", 24},
                 {"q5_0", 22}, {"q4_1", 20}, {"q4_0", 18}, {"iq4_nl", 18}};
    for (size_t i = 0; i < G_N_ELEMENTS(types); i++)
        if (strcmp(type ?: "f16", types[i].name) == 0)
            return types[i].bytes;
    return 0;
}

static uint64_t state_bytes(const struct basis *basis) {
    return basis->model->state_items * F32 * basis->attempt->options.sequences;
}

static uint64_t window_cells(const struct basis *basis) {
    const struct options *options = &basis->attempt->options;
    uint64_t cells = (basis->model->window ?: LONGEST_WINDOW) + options->microbatch;
    return options->has_whole_windows ? 0 : options->sequences * roundup(cells, CONTEXT_STEP);
}

/* As if each layer that has keys kept them for the whole context. */
static bool size_from_file(struct basis *basis) {
    const struct options *options = &basis->attempt->options;
    uint64_t keys = block_bytes(options->key_type), values = block_bytes(options->value_type);
    FOR_EACH(struct layer, layer, basis->model->layers) {
        layer->cell_bytes = layer->cell_items * (keys + values) / 2 / BLOCK_ITEMS;
        layer->state = layer->cell_items ? 0 : state_bytes(basis);
    }
    basis->has_narrow_cache = MIN(keys, values) < F16_BLOCK;
    return keys && values;
}

/* A tensor's name ends in its layer, as cache_k_l7. A recurrent state's are cache_r and cache_s. */
static void take_tensor(struct basis *basis, const struct fact *tensor) {
    const char *name = fact_text(tensor, "name") ?: "", *suffix = g_strrstr(name, "_l");
    uint64_t number = suffix ? g_ascii_strtoull(suffix + strlen("_l"), NULL, 10) : UINT64_MAX;
    uint64_t cells = fact_number(tensor, "ne1") * fact_number(tensor, "ne2");
    if (number >= basis->model->layers->len || suffix == name || !cells)
        return;
    struct layer *layer = layer_at(basis->model, (unsigned)number);
    if (!layer->is_seen)
        layer->cell_items = layer->cell_bytes = layer->state = 0;
    layer->is_seen = true;
    if (suffix[-1] != 'k' && suffix[-1] != 'v') {
        layer->state += fact_number(tensor, "bytes");
        return;
    }
    layer->cell_items += fact_number(tensor, "ne0");
    layer->cell_bytes += fact_number(tensor, "bytes") / cells;
    layer->most_cells = cells < basis->now.tokens ? cells : 0;
    basis->streams = fact_number(tensor, "ne2");
}

/* The layers that attend to everything get their cache first. So those between them, at the same
 * spacing, are of the other kind. Later ones are on a card that was not reached. */
static void size_the_unseen(struct basis *basis) {
    unsigned count = basis->model->layers->len, end = 0, spacing = 1;
    for (unsigned number = 0; number < count; number++)
        if (layer_at(basis->model, number)->is_seen) {
            spacing = MAX(spacing, number + 1 - end);
            end = number + 1;
        }
    for (unsigned number = 0; number < count; number++) {
        struct layer *layer = layer_at(basis->model, number);
        if (layer->is_seen || (number >= end && (number + 1 - end) % spacing == 0))
            continue;
        if (basis->model->state_items) {
            layer->cell_items = layer->cell_bytes = 0;
            layer->state = state_bytes(basis);
        } else {
            layer->most_cells = window_cells(basis);
        }
    }
}

static void size_from_tensors(struct basis *basis, const GPtrArray *tensors) {
    FOR_EACH(const struct fact, tensor, tensors)
        take_tensor(basis, tensor);
    size_the_unseen(basis);
    /* A trial pass may have had a shorter context. The longest cache is never a window's. */
    uint64_t longest = 0;
    FOR_EACH(const struct layer, layer, basis->model->layers)
        if (layer->is_seen && layer->cell_bytes)
            longest = MAX(longest, layer->most_cells ?: UINT64_MAX);
    FOR_EACH(struct layer, layer, basis->model->layers)
        layer->most_cells = layer->most_cells == longest ? 0 : layer->most_cells;
}

static void assume_known_windows(struct basis *basis) {
    const struct model_file *model = basis->model;
    for (unsigned number = 0; model->window && model->window_period && number < model->layers->len;
         number++)
        if ((number + 1) % model->window_period)
            layer_at(model, number)->most_cells = window_cells(basis);
}

/* With no tensors, the buffers' total is all there is. If it is less than the file suggests, only
 * that share of the layers is taken to follow the context. */
static bool size_from_total(struct basis *basis) {
    const struct attempt *attempt = basis->attempt;
    uint64_t seen = attempt->full->wanted[ROLE_KV_CACHE];
    uint64_t expected =
        demand_on(basis, &basis->now, (unsigned)(attempt->full - attempt->cards)).cache;
    if (!seen)
        assume_known_windows(basis);
    if (!seen || !expected)
        return !seen;
    double share = (double)seen / (double)expected;
    if (basis->assumes_tokens) {
        basis->now.tokens = roundup((uint64_t)((double)basis->now.tokens * share), CONTEXT_STEP);
        basis->assumes_tokens = false;
        return !basis->model->window && !basis->model->state_items &&
               !basis->model->has_latent_cache && basis->now.tokens;
    }
    uint64_t window = MIN(window_cells(basis) ?: UINT64_MAX, basis->now.tokens);
    bool has_windows = share < SAME_SIZE_SHARE && !basis->model->has_latent_cache;
    FOR_EACH(struct layer, layer, basis->model->layers) {
        if (has_windows && layer->cell_bytes)
            layer->state += state_bytes(basis)
                                ?: (uint64_t)((double)(window * layer->cell_bytes) * (1 - share));
        layer->cell_bytes = (uint64_t)((double)layer->cell_bytes * share + 0.5);
    }
    return true;
}

bool size_caches(const struct analysis *analysis, struct basis *basis) {
    const GPtrArray *tensors = llama_facts(analysis, "llama_cache");
    bool knows_types = size_from_file(basis);
    if (!tensors->len)
        return knows_types && size_from_total(basis);
    size_from_tensors(basis, tensors);
    return true;
}
