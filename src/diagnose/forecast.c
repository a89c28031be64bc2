#include "diagnose/forecast.h"

#include "diagnose/phrases.h"

/* The allocator strands some of the card at any size. */
static const double USABLE_SHARE = 0.88;
/* At their peak, logits and attention scores exist with their softmax and the gradients of both. */
enum { TRAINING_COPIES = 4, INFERENCE_COPIES = 3, LOGIT_BYTES = 4, SHORTEST_LENGTH = 64 };

static bool follows_batch(enum role role) {
    return role == ROLE_ACTIVATION || role == ROLE_INPUT || role == ROLE_TEMPORARY;
}

/* The line that holds most has left one block in each layer so far. */
static uint64_t layers_reached(const struct workload *workload) {
    const GPtrArray *live = workload->shortage.device->live;
    g_autoptr(GHashTable) counts = g_hash_table_new(NULL, NULL);
    uint64_t reached = 0, most_bytes = 0;
    for (guint i = 0; i < live->len; i++) {
        const struct allocation *block = live->pdata[i];
        if (identity_in(workload, block).role != ROLE_ACTIVATION)
            continue;
        void *key = GSIZE_TO_POINTER((uint64_t)block->site.python_stack << 32 | block->site.shape);
        uint64_t count = GPOINTER_TO_SIZE(g_hash_table_lookup(counts, key)) + 1;
        g_hash_table_insert(counts, key, GSIZE_TO_POINTER(count));
        if (count * block->bytes > most_bytes) {
            most_bytes = count * block->bytes;
            reached = count;
        }
    }
    return workload->activity == DOING_FORWARD && workload->saved &&
                   reached < workload->dimensions.layers
               ? reached
               : 0;
}

struct sums {
    double by_kind[SHAPE_ATTENTION + 1], largest[SHAPE_ATTENTION + 1];
};

static void add(struct sums *sums, enum shape_kind kind, uint64_t bytes) {
    sums->by_kind[kind] += (double)bytes;
    sums->largest[kind] = MAX(sums->largest[kind], (double)bytes);
}

struct forecast forecast_for(const struct workload *workload) {
    const struct holdings *device = workload->shortage.device;
    const struct dimensions *dimensions = &workload->dimensions;
    struct sums sums = {0};
    uint64_t fixed = 0;
    for (guint i = 0; i < device->live->len; i++) {
        const struct allocation *block = device->live->pdata[i];
        struct identity identity = identity_in(workload, block);
        enum shape_kind kind = kind_of_shape(dimensions, identity.shape);
        if (follows_batch(identity.role) || (kind && !role_is_state(identity.role)))
            add(&sums, kind, block->bytes);
        else if (!block->managed)
            fixed += block->bytes;
    }
    enum shape_kind asked = kind_of_shape(dimensions, workload->shape);
    add(&sums, asked, workload->scene->failure->bytes);
    struct forecast forecast = {
        .room = USABLE_SHARE * (double)(workload->in_use + device->ledger.stranded +
                                        device->ledger.releasable + device->ledger.free),
        .fixed = (double)fixed,
        .live_linear = sums.by_kind[SHAPE_PLAIN] + sums.by_kind[SHAPE_LOGITS],
        .live_quadratic = sums.by_kind[SHAPE_ATTENTION],
        .layers_reached = sums.by_kind[SHAPE_LOGITS] > 0 ? 0 : layers_reached(workload)};

    bool is_training = workload->saved || workload->has_run_backward;
    double copies = is_training ? TRAINING_COPIES : INFERENCE_COPIES;
    double depth =
        forecast.layers_reached ? (double)dimensions->layers / (double)forecast.layers_reached : 1;
    double logits = sums.largest[SHAPE_LOGITS];
    if (logits == 0 && is_training && workload->activity == DOING_FORWARD)
        logits = (double)dimensions->batch * (double)dimensions->length *
                 (double)dimensions->vocabulary * LOGIT_BYTES;
    forecast.linear = depth * sums.by_kind[SHAPE_PLAIN] + 2 * sums.largest[SHAPE_PLAIN] +
                      MAX(sums.by_kind[SHAPE_LOGITS], copies * logits);
    forecast.quadratic =
        depth * forecast.live_quadratic + (copies - 1) * sums.largest[SHAPE_ATTENTION];
    /* Gradients come as activations go. */
    if (is_training)
        forecast.gradients = (double)bytes_less(role_bytes(workload, ROLE_PARAMETER),
                                                role_bytes(workload, ROLE_GRADIENT)) /
                             2;
    return forecast;
}

static const char *input_name(const struct workload *workload) {
    struct identity input = identity_in(workload, workload->dimensions.input);
    return phrase("%s %s", input.name ?: "the input", phrase_shape(input.shape));
}

void advise_batch(const struct workload *workload, struct finding *finding, uint64_t batch,
                  const char *remark) {
    struct forecast forecast = forecast_for(workload);
    double share = (double)batch / (double)workload->dimensions.batch;
    uint64_t frees = (uint64_t)((forecast.live_linear + forecast.live_quadratic) * (1 - share));
    finding_advise(finding,
                   phrase("Batch size %" G_GUINT64_FORMAT " instead of %" G_GUINT64_FORMAT
                          " (%s): about %s less at this point.%s",
                          batch, workload->dimensions.batch, input_name(workload),
                          phrase_bytes(frees), remark),
                   "batch", .number = (double)batch, .frees = frees);
}

void advise_length(const struct workload *workload, struct finding *finding, uint64_t length,
                   const char *remark) {
    struct forecast forecast = forecast_for(workload);
    double share = (double)length / (double)workload->dimensions.length;
    uint64_t frees = (uint64_t)(forecast.live_linear * (1 - share) +
                                forecast.live_quadratic * (1 - share * share));
    finding_advise(finding,
                   phrase("A length of at most %" G_GUINT64_FORMAT " instead of %" G_GUINT64_FORMAT
                          " (%s): about %s less at this point.%s",
                          length, workload->dimensions.length, input_name(workload),
                          phrase_bytes(frees), remark),
                   "length", .number = (double)length, .frees = frees);
}

static bool fits(const struct forecast *forecast, double batch_share, double length_share) {
    return forecast->fixed + forecast->gradients +
               batch_share * length_share *
                   (forecast->linear + forecast->quadratic * length_share) <=
           forecast->room;
}

/* 1, 2, 3, 4, 6, 8, 12, 16 and so on: the next such number below. */
static uint64_t round_below(uint64_t size) {
    uint64_t power = size > 1 ? 1ULL << (g_bit_storage(size - 1) - 1) : 0;
    return power + power / 2 < size ? power + power / 2 : power;
}

bool advise_smaller_step(const struct workload *workload, struct finding *finding) {
    const struct dimensions *now = &workload->dimensions;
    struct forecast forecast = forecast_for(workload);
    if (!now->batch)
        return false;
    /* Weights that leave no room for gradients are taken to be frozen. */
    if (forecast.fixed + 2 * forecast.gradients > forecast.room)
        forecast.gradients = 0;
    uint64_t batch = round_below(now->batch), length = round_below(now->length);
    while (batch && !fits(&forecast, (double)batch / (double)now->batch, 1))
        batch = round_below(batch);
    if (batch) {
        advise_batch(workload, finding, batch, "");
        return true;
    }
    while (length >= SHORTEST_LENGTH && !fits(&forecast, 1, (double)length / (double)now->length))
        length = round_below(length);
    if (length >= SHORTEST_LENGTH)
        advise_length(workload, finding, length,
                      now->batch > 1 ? " A batch of 1 may not be small enough." : "");
    return length >= SHORTEST_LENGTH;
}
