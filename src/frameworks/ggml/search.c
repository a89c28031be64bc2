#include "frameworks/ggml/search.h"

#include "system/driver_habits.h"

#include <string.h>

enum { LEAST_MICROBATCH = 128, USUAL_MICROBATCH = 512, LEAST_CONTEXT = 1024, Q8_BLOCK_ITEMS = 32 };

/* Of what is being fitted, this much stays free for errors and for kernels that CUDA loads later.
 */
#define SPARE_SHARE 0.03
#define ROUNDING (4 * DRIVER_PAGE)

/* A driver has been seen to keep 70 MiB back. A short context gives up a larger share for that. */
#define KEPT_BACK (80 * MIB)
#define KEPT_BACK_SHARE 0.05

static uint64_t spare_for(const struct basis *basis, const struct settings *settings,
                          struct demand demand) {
    if (settings->layers != basis->now.layers ||
        settings->cpu_expert_layers != basis->now.cpu_expert_layers)
        return (uint64_t)((double)(demand.weights + demand.cache) * SPARE_SHARE);
    double fitted = (double)(demand.cache + demand.compute);
    return (uint64_t)MAX(fitted * SPARE_SHARE, MIN(fitted * KEPT_BACK_SHARE, KEPT_BACK));
}

static bool fits_on(const struct basis *basis, const struct settings *settings, unsigned card) {
    uint64_t room = basis->attempt->cards[card].room;
    struct demand demand = demand_on(basis, settings, card);
    uint64_t spare = CLAMP(spare_for(basis, settings, demand), ROUNDING, driver_slack(room));
    return !demand_total(demand) || demand_total(demand) + spare <= room;
}

bool fits(const struct basis *basis, const struct settings *settings) {
    unsigned placed = 0;
    for (unsigned card = 0; card < basis->attempt->card_count; card++) {
        if (!fits_on(basis, settings, card))
            return false;
        placed += settings->split[card];
    }
    return placed == settings->layers;
}

static uint64_t left_on(const struct basis *basis, const struct settings *settings, unsigned card) {
    return bytes_less(basis->attempt->cards[card].room,
                      demand_total(demand_on(basis, settings, card)));
}

/* Each card in turn takes as many layers as leave it `left` bytes. */
static bool fill_cards(const struct basis *basis, struct settings *settings, uint64_t left) {
    unsigned unplaced = settings->layers;
    for (unsigned card = 0; card < basis->attempt->card_count; card++) {
        /* Until they are placed, the rest must not be taken for the CPU's. */
        unsigned *count = &settings->split[card], none = 0;
        unsigned *next = card + 1 < basis->attempt->card_count ? count + 1 : &none;
        memset(count, 0, (MAX_CARDS - card) * sizeof *count);
        for (*count = unplaced; *count; --*count, ++*next)
            if (fits_on(basis, settings, card) && left_on(basis, settings, card) >= left)
                break;
        unplaced -= *count;
    }
    return fits(basis, settings);
}

static bool can_be_placed(const struct basis *basis, struct settings *settings) {
    return fits(basis, settings) || (basis->knows_placement && fill_cards(basis, settings, 0));
}

/* A split that has to change leaves about as much on each card. */
static void even_out(const struct basis *basis, struct settings *settings) {
    if (basis->attempt->card_count == 1 || has_same_placement(settings, &basis->now))
        return;
    uint64_t left = 0;
    for (uint64_t step = 64 * GIB; step >= 16 * MIB; step /= 2) {
        struct settings tried = *settings;
        if (fill_cards(basis, &tried, left + step)) {
            left += step;
            *settings = tried;
        }
    }
}

/* CUDA's kernels exist for these sizes of head, and for keys and values of one type. With any
 * other, attention would move to the CPU. */
static bool can_use_flash(const struct basis *basis) {
    static const uint64_t sizes[] = {64, 80, 96, 112, 128, 256};
    const struct model_file *model = basis->model;
    bool has_kernel = false;
    for (size_t i = 0; i < G_N_ELEMENTS(sizes); i++)
        has_kernel |= model->key_size == sizes[i] && model->value_size == sizes[i];
    const struct options *options = &basis->attempt->options;
    return has_kernel && !options->lacks_flash &&
           strcmp(options->key_type ?: "f16", options->value_type ?: "f16") == 0;
}

struct settings settings_with_flash(const struct basis *basis) {
    struct settings settings = basis->now;
    settings.has_flash |= can_use_flash(basis);
    return settings;
}

static bool shrink_microbatch(const struct basis *basis, struct settings *settings) {
    while (settings->microbatch > LEAST_MICROBATCH) {
        settings->microbatch = 1ULL << (g_bit_storage(settings->microbatch - 1) - 1);
        if (can_be_placed(basis, settings))
            return true;
    }
    return false;
}

static bool shorten_context(const struct basis *basis, struct settings *settings) {
    uint64_t unit = CONTEXT_STEP * MAX(basis->streams, 1);
    uint64_t fitting = 0, too_many = (settings->tokens + unit - 1) / unit;
    struct settings start = *settings;
    while (too_many - fitting > 1) {
        struct settings tried = start;
        uint64_t middle = (fitting + too_many) / 2;
        tried.tokens = middle * unit;
        if (can_be_placed(basis, &tried)) {
            fitting = middle;
            *settings = tried;
        } else {
            too_many = middle;
        }
    }
    return fitting * unit >= LEAST_CONTEXT;
}

/* Quantised values need flash attention. */
static bool quantise(const struct basis *basis, struct settings *settings) {
    const struct model_file *model = basis->model;
    settings->is_quantised = true;
    return settings->has_flash && can_use_flash(basis) && !basis->has_narrow_cache &&
           model->key_size % Q8_BLOCK_ITEMS == 0 &&
           (can_be_placed(basis, settings) || shorten_context(basis, settings));
}

static bool move_experts(const struct basis *basis, struct settings *settings) {
    const GArray *layers = basis->model->layers;
    bool has_experts = false;
    FOR_EACH(const struct layer, layer, layers)
        has_experts |= layer->experts > 0;
    while (has_experts && basis->knows_placement && settings->cpu_expert_layers++ < layers->len)
        if (can_be_placed(basis, settings))
            return true;
    return false;
}

static bool move_layers(const struct basis *basis, struct settings *settings) {
    while (basis->knows_placement && settings->layers-- > 0)
        if (fill_cards(basis, settings, 0))
            return true;
    return false;
}

static bool pull_only(const struct basis *basis, enum lever lever, struct settings *settings) {
    switch (lever) {
    case LEVER_MICROBATCH:
        return shrink_microbatch(basis, settings);
    case LEVER_CONTEXT:
        return shorten_context(basis, settings);
    case LEVER_QUANTISE:
        return quantise(basis, settings);
    case LEVER_EXPERTS:
        return move_experts(basis, settings);
    case LEVER_LAYERS:
        return move_layers(basis, settings);
    case LEVER_CONTEXT_AND_LAYERS:
        settings->tokens = MIN(settings->tokens, USUAL_CONTEXT);
        settings->microbatch = MIN(settings->microbatch, USUAL_MICROBATCH);
        return can_be_placed(basis, settings) || move_layers(basis, settings);
    default:
        return can_be_placed(basis, settings);
    }
}

bool pull(const struct basis *basis, enum lever lever, struct settings *settings) {
    if (!pull_only(basis, lever, settings))
        return false;
    even_out(basis, settings);
    return true;
}
