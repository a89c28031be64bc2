#include "frameworks/ggml/forecast.h"

#include <string.h>

enum { F16 = 2, F32 = 4, Q8_BLOCK_ITEMS = 32, Q8_BLOCK_BYTES = 34, PIPELINE_COPIES = 4 };

/* Partial sums of a matrix product, and the pool's last page. */
#define LEAST_SCRATCH (8 * MIB)
/* Earlier releases keep several partial results of flash attention. */
#define LEAST_OLD_FLASH_SCRATCH (42 * MIB)
enum { OLD_FLASH_PARTS = 9 };

bool has_same_placement(const struct settings *left, const struct settings *right) {
    return left->layers == right->layers && left->cpu_expert_layers == right->cpu_expert_layers &&
           memcmp(left->split, right->split, sizeof left->split) == 0;
}

/* The output is the layer after the model's last. */
static bool card_has_layer(const struct basis *basis, const struct settings *settings, enum era era,
                           unsigned card, unsigned number) {
    unsigned count = basis->model->layers->len;
    unsigned first =
        (era == ERA_SINCE_FIT ? count + 1 : MAX(count, settings->layers)) - settings->layers;
    for (unsigned before = 0; before < card; before++)
        first += settings->split[before];
    return number >= first && number < first + settings->split[card];
}

/* A card's part of the model. The first card also computes whole batches for the CPU's layers, and
 * so borrows their tensors, one at a time. */
struct share {
    uint64_t weights, cache;
    uint64_t widened_cache; /* of its largest layer, in 16 bits */
    uint64_t borrowed_cache, borrowed_weight, borrowed_output;
    bool has_logits;
};

static void add_layer(struct share *share, const struct basis *basis,
                      const struct settings *settings, unsigned number, bool is_here) {
    const struct layer *layer = layer_at(basis->model, number);
    uint64_t cells = MIN(layer->most_cells ?: UINT64_MAX, settings->tokens);
    uint64_t cache = cells * layer->cell_bytes;
    if (settings->is_quantised)
        cache = cache / (Q8_BLOCK_ITEMS * F16) * Q8_BLOCK_BYTES;
    bool has_experts = is_here && number >= settings->cpu_expert_layers;
    if (is_here)
        share->weights += layer->weights - (has_experts ? 0 : layer->experts);
    if (!is_here || (layer->experts && !has_experts))
        share->borrowed_weight = MAX(share->borrowed_weight, layer->largest_tensor);
    if (is_here && !basis->attempt->options.has_cache_on_cpu)
        share->cache += cache + layer->state;
    else
        share->borrowed_cache = MAX(share->borrowed_cache, cache);
    share->widened_cache = MAX(share->widened_cache, cells * layer->cell_items * F16);
}

static bool is_on_cpu(const struct basis *basis, const struct settings *settings, enum era era,
                      unsigned number) {
    for (unsigned card = 0; card < basis->attempt->card_count; card++)
        if (card_has_layer(basis, settings, era, card, number))
            return false;
    return true;
}

static struct share share_of(const struct basis *basis, const struct settings *settings,
                             enum era era, unsigned card) {
    struct share share = {0};
    const struct model_file *model = basis->model;
    for (unsigned number = 0; number <= model->layers->len; number++) {
        bool is_here = card_has_layer(basis, settings, era, card, number);
        if (!is_here && (card > 0 || !is_on_cpu(basis, settings, era, number)))
            continue;
        if (number < model->layers->len) {
            add_layer(&share, basis, settings, number, is_here);
            continue;
        }
        share.has_logits = true;
        *(is_here ? &share.weights : &share.borrowed_output) += model->output;
    }
    return share;
}

uint64_t weights_on(const struct basis *basis, const struct settings *settings, unsigned card) {
    return share_of(basis, settings, basis->era, card).weights;
}

/* Sizes in the graph of one microbatch. */
struct graph {
    uint64_t mask_items, scores, queries;
    uint64_t activation, hidden, logits;
};

static struct graph graph_of(const struct basis *basis, const struct settings *settings) {
    const struct model_file *model = basis->model;
    uint64_t batch = MIN(settings->microbatch, settings->tokens);
    uint64_t cells = settings->tokens / basis->streams;
    uint64_t window = basis->attempt->options.has_whole_windows ? cells : model->window + batch;
    uint64_t queries = batch * model->heads * model->key_size * F32;
    return (struct graph){.mask_items = batch * (cells + (model->window ? MIN(cells, window) : 0)),
                          .scores = batch * cells * model->heads * F32,
                          .queries = queries,
                          .activation = MAX(batch * model->width * F32, queries),
                          .hidden = batch * model->hidden * F32,
                          .logits = batch * model->words * F32};
}

static bool is_pipelined(const struct basis *basis, const struct settings *settings) {
    const struct options *options = &basis->attempt->options;
    return basis->attempt->card_count > 1 && settings->layers > basis->model->layers->len &&
           !settings->cpu_expert_layers && !options->has_cache_on_cpu;
}

/* The first card that the graph passes through. */
static unsigned first_card(const struct basis *basis, const struct settings *settings) {
    unsigned card = 0;
    if (settings->layers > basis->model->layers->len && !settings->cpu_expert_layers)
        while (card + 1 < basis->attempt->card_count && !settings->split[card])
            card++;
    return card;
}

/* The buffer holds the graph's fullest moment: attention, the feed-forward part or the logits.
 * Flash attention takes its mask in 16 bits, which the first card makes from one in 32. */
static uint64_t compute_bytes(const struct basis *basis, const struct settings *settings,
                              const struct share *share, unsigned card) {
    struct graph graph = graph_of(basis, settings);
    bool has_flash = settings->has_flash;
    uint64_t mask = graph.mask_items * (has_flash ? F16 : F32);
    uint64_t wide_mask =
        has_flash && card == first_card(basis, settings) ? graph.mask_items * F32 : 0;
    uint64_t attention = has_flash
                             ? 4 * graph.activation + share->borrowed_cache
                             : graph.scores + 6 * graph.activation + 2 * share->borrowed_cache;
    uint64_t feed_forward = 3 * graph.hidden + 4 * graph.activation + share->borrowed_weight;
    uint64_t logits =
        share->has_logits ? graph.logits + graph.activation + share->borrowed_output : 0;
    if (is_pipelined(basis, settings)) /* each input has copies, and none is ever reused */
        return PIPELINE_COPIES * ((wide_mask ?: mask) + graph.activation) + (wide_mask ? mask : 0) +
               MAX(MAX(attention, feed_forward), logits) + 2 * graph.activation;
    /* What is freed may leave a hole that the next large tensor cannot use. Before the logits it is
     * the masks', unless recurrent layers are split with the CPU. */
    attention += mask + wide_mask;
    uint64_t hole = has_flash ? mask + wide_mask : attention;
    if (basis->model->state_items && share->borrowed_weight)
        hole = feed_forward;
    logits += logits ? MIN(hole, feed_forward) : 0;
    feed_forward += mask + MIN(wide_mask, graph.hidden);
    return MAX(MAX(attention, feed_forward), logits);
}

/* Kernels convert their operands here, among them the scores or a quantised cache. */
static uint64_t scratch_bytes(const struct basis *basis, const struct settings *settings,
                              const struct share *share) {
    struct graph graph = graph_of(basis, settings);
    uint64_t products = graph.hidden / F32 * F16, attention = graph.scores / F32 * F16;
    if (settings->has_flash) {
        attention = settings->is_quantised || basis->has_narrow_cache ? share->widened_cache : 0;
        if (basis->era != ERA_SINCE_FIT)
            attention += MAX(LEAST_OLD_FLASH_SCRATCH, OLD_FLASH_PARTS * graph.queries);
    }
    return LEAST_SCRATCH + MAX(products, attention);
}

static struct demand demand_in_era(const struct basis *basis, const struct settings *settings,
                                   enum era era, unsigned card) {
    if (card != first_card(basis, settings) && !settings->split[card])
        return (struct demand){0};
    const uint64_t *wanted = basis->attempt->cards[card].wanted;
    struct share share = share_of(basis, settings, era, card);
    double scale = (double)settings->microbatch / (double)basis->now.microbatch;
    struct demand demand = {basis->knows_placement ? share.weights : wanted[ROLE_PARAMETER],
                            share.cache,
                            compute_bytes(basis, settings, &share, card) +
                                (uint64_t)((double)basis->extra_compute[card] * scale),
                            scratch_bytes(basis, settings, &share) + basis->extra_scratch[card]};
    /* Where the layers stay, no change that is tried makes the compute buffer larger. */
    if (wanted[ROLE_COMPUTE_BUFFER] && basis->attempt->card_count == 1 &&
        has_same_placement(settings, &basis->now))
        demand.compute = MIN(demand.compute, wanted[ROLE_COMPUTE_BUFFER]);
    return demand;
}

struct demand demand_on(const struct basis *basis, const struct settings *settings, unsigned card) {
    if (basis->era != ERA_UNKNOWN)
        return demand_in_era(basis, settings, basis->era, card);
    struct demand before = demand_in_era(basis, settings, ERA_BEFORE_FIT, card);
    struct demand since = demand_in_era(basis, settings, ERA_SINCE_FIT, card);
    return demand_total(before) > demand_total(since) ? before : since;
}
