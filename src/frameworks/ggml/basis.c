#include "frameworks/ggml/basis.h"

#include "frameworks/ggml/cache_layers.h"

#include <sys/param.h>

/* Buffers pad their tensors a little, and some small ones are copied to each card. */
#define WEIGHTS_TOLERANCE 0.005

static uint64_t distance(uint64_t a, uint64_t b) { return MAX(a, b) - MIN(a, b); }

/* Gives each card the layers that come nearest to its weights. Returns the error in all. */
static uint64_t split_as_seen(const struct basis *basis, struct settings *settings) {
    const struct attempt *attempt = basis->attempt;
    uint64_t total_error = 0;
    unsigned left = settings->layers;
    for (unsigned card = 0; card < attempt->card_count; card++) {
        uint64_t least = UINT64_MAX;
        unsigned best = 0;
        for (unsigned count = card + 1 == attempt->card_count ? left : 0; count <= left; count++) {
            settings->split[card] = count;
            uint64_t error = distance(weights_on(basis, settings, card),
                                      attempt->cards[card].wanted[ROLE_PARAMETER]);
            best = error < least ? count : best;
            least = MIN(least, error);
        }
        settings->split[card] = best;
        left -= best;
        total_error += least;
    }
    return total_error;
}

/* --fit or an embedding program may have chosen the layers, so their number is found from the size
 * of the weights. That also shows how this release counts them. */
static bool find_placement(struct basis *basis) {
    uint64_t weights = 0;
    for (unsigned card = 0; card < basis->attempt->card_count; card++)
        weights += basis->attempt->cards[card].wanted[ROLE_PARAMETER];
    uint64_t least = MIB + (uint64_t)((double)weights * WEIGHTS_TOLERANCE);
    struct basis best = *basis, tried = *basis;
    best.knows_placement = false;
    for (tried.era = ERA_BEFORE_FIT; tried.era <= ERA_SINCE_FIT; tried.era++)
        for (unsigned layers = basis->now.layers + 1; layers-- > 0;) {
            tried.now = basis->now;
            tried.now.layers = tried.now.split[0] = layers;
            if ((basis->era && basis->era != tried.era) ||
                distance(weights_on(&tried, &tried.now, 0), weights) >= least)
                continue;
            uint64_t error = split_as_seen(&tried, &tried.now);
            if (error >= least)
                continue;
            least = error;
            best = tried;
        }
    if (best.now.layers == 0 || best.now.layers > basis->model->layers->len)
        best.era = basis->era;
    *basis = best;
    return basis->knows_placement;
}

/* Returns whether it is known which layers each card has, or is to have. */
static bool place_layers(struct basis *basis) {
    const struct attempt *attempt = basis->attempt;
    if (attempt->card_count == 1) {
        basis->now.split[0] = basis->now.layers;
        return find_placement(basis) || attempt->refused.role != ROLE_PARAMETER;
    }
    /* The later cards' weights had not been asked for yet. */
    if (attempt->refused.role == ROLE_PARAMETER)
        return !attempt->options.overrides_tensors;
    return find_placement(basis);
}

static uint64_t trial_excess(const struct analysis *analysis, const struct basis *basis) {
    const struct fact *seen = llama_fact(analysis, "llama");
    struct settings trial = basis->now;
    trial.tokens = fact_number(seen, "trial_tokens") ?: basis->model->trained_context;
    return bytes_less(fact_number(seen, "trial_bytes"), demand_on(basis, &trial, 0).compute);
}

/* Some architectures need more than the formulas know of. Less is never assumed. */
static void measure_excess(const struct analysis *analysis, struct basis *basis) {
    const struct attempt *attempt = basis->attempt;
    for (unsigned card = 0; card < attempt->card_count; card++) {
        const uint64_t *wanted = attempt->cards[card].wanted;
        struct demand demand = demand_on(basis, &basis->now, card);
        basis->extra_scratch[card] = bytes_less(wanted[ROLE_SCRATCH_POOL], demand.scratch);
        basis->extra_compute[card] = wanted[ROLE_COMPUTE_BUFFER] || attempt->card_count > 1
                                         ? bytes_less(wanted[ROLE_COMPUTE_BUFFER], demand.compute)
                                         : trial_excess(analysis, basis);
    }
}

static struct settings settings_in(const struct options *options, const struct model_file *model) {
    uint64_t tokens = options->tokens == WHOLE_CONTEXT ? model->trained_context : options->tokens;
    return (struct settings){
        .layers = (unsigned)MIN(options->layers, model->layers->len + 1),
        .cpu_expert_layers = (unsigned)MIN(options->cpu_expert_layers, model->layers->len),
        .tokens = roundup(tokens ?: MIN(USUAL_CONTEXT, model->trained_context ?: USUAL_CONTEXT),
                          CONTEXT_STEP),
        .microbatch = options->microbatch,
        .has_flash = options->has_flash};
}

const struct basis *basis_of(struct analysis *analysis, const struct attempt *attempt,
                             const char **why_not) {
    const struct options *options = &attempt->options;
    *why_not = "it is not known how the model is spread over the cards";
    if (attempt->lacks_cards || (options->splits_rows && attempt->card_count > 1))
        return NULL;
    struct model_file *model =
        options->model ? model_file_read(options->model, options->model_bytes) : NULL;
    if (!model) {
        *why_not = "the model's file could not be read";
        return NULL;
    }
    struct basis *basis = analysis_own(analysis, g_new(struct basis, 1), g_free);
    *basis = (struct basis){.attempt = attempt,
                            .model = analysis_own(analysis, model, model_file_free),
                            .now = settings_in(options, model),
                            .era = options->era,
                            .streams = 1,
                            .assumes_tokens = !options->tokens,
                            .knows_placement = true};
    *why_not = "the weights on the card are not whole layers of the model";
    if (!place_layers(basis))
        return NULL;
    *why_not = "the size of this model's cache is not known";
    if (!size_caches(analysis, basis))
        return NULL;
    measure_excess(analysis, basis);
    return basis;
}
