/* The work, with the arrays that are live beside it, needs more than JAX can have. */
#include "causes/cause.h"
#include "frameworks/xla/step_call.h"
#include "frameworks/xla/work_words.h"

#define NO_AUTOTUNING "--xla_gpu_autotune_level=0"

/* XLA recomputes values in a step that comes near the pool's size. In a smaller one it keeps them,
 * so the temporaries fall by less than the batch does. */
#define RECOMPUTING_SHARE 0.75

struct figures {
    uint64_t in_use, saved; /* XLA does not say what is saved for the backward pass */
    uint64_t needed;
    struct budget budget;
};

static enum weight detect(struct analysis *analysis, struct figures *figures) {
    struct budget budget = budget_of(analysis);
    *figures = (struct figures){budget.in_use, UNKNOWN_BYTES, budget.need, budget};
    bool is_full = is_share(budget.need, budget.room, 1 - NOTABLY_IDLE_SHARE);
    return is_full || budget.is_compilation ? ROOT : ABSENT;
}

/* A power of two, which is likely to divide a batch; 0 if no number of pieces is enough. */
static unsigned pieces_to_shed(uint64_t divisible, uint64_t lacks) {
    for (unsigned pieces = 2; pieces <= MOST_PIECES; pieces *= 2)
        if (divisible - divisible / pieces >= lacks)
            return pieces;
    return 0;
}

/* Among the temporaries may be a gradient for each weight, which no batch changes. Weights are
 * among the arguments, and come back as outputs if the step trains them. */
static void advise_on_temporaries(const struct budget *budget, struct finding *finding) {
    const struct xla_step *step = &budget->step;
    uint64_t divisible = bytes_less(step->temporaries, step->donatable + step->aliased);
    unsigned pieces = pieces_to_shed(divisible, budget->lacks);
    if (!pieces)
        return;
    uint64_t whole = step->arguments + step->outputs - step->aliased + step->temporaries;
    if (is_share(whole, budget->ceiling, RECOMPUTING_SHARE))
        pieces *= 2;
    advise(finding, REMEDY(PIECES, .number = pieces, .frees = budget->lacks),
           "If the temporaries follow the batch, give it 1/%u of the batch at a time, as "
           "jax.lax.map with batch_size does. It has to shed %s.",
           pieces, phrase_bytes(budget->lacks));
    advise(
        finding, REMEDY(CHECKPOINT),
        "If it takes a gradient, wrap each layer in jax.checkpoint, which recomputes its values.");
}

static void advise_on_results(const struct budget *budget, bool is_one_operation,
                              struct finding *finding) {
    uint64_t divisible =
        is_one_operation || !budget->step.name
            ? budget->extra
            : bytes_less(budget->extra, 2 * budget->step.donatable + budget->step.aliased);
    unsigned pieces = pieces_to_shed(divisible, budget->lacks);
    if (!pieces)
        return;
    struct remedy remedy =
        REMEDY(PIECES, .number = pieces, .frees = divisible - divisible / pieces);
    if (budget->is_transfer)
        advise(finding, remedy,
               "Keep it in NumPy, and put 1/%u of it on the card at a time: %s less.", pieces,
               phrase_bytes(remedy.frees));
    else
        advise(finding, remedy,
               "Make 1/%u of the result at a time, and reduce each part or jax.device_get it: %s "
               "less.",
               pieces, phrase_bytes(remedy.frees));
    if (is_one_operation)
        advise(finding, REMEDY(USE_LESS, .number = (double)budget->lacks),
               "If it is only an intermediate, put the whole expression under jax.jit, which may "
               "fuse it away.");
}

static void advise_on_live_arrays(const struct analysis *analysis, const struct budget *budget,
                                  struct finding *finding) {
    uint64_t lacks = budget->lacks;
    uint64_t others = bytes_less(budget->in_use, budget->step.arguments);
    if (others >= lacks)
        advise(finding, REMEDY(USE_LESS, .number = (double)lacks, .frees = lacks),
               "Delete %s of the %s of arrays that %s does not take, or jax.device_get them.",
               phrase_bytes(lacks), phrase_bytes(others), phrase_work(budget));
    if (finding->remedies->len >= 2)
        return;
    if (budget->need / 2 <= budget->ceiling)
        advise(finding, REMEDY(16_BIT, .frees = budget->need / 2),
               "If it is in float32, use jnp.bfloat16: up to %s less.",
               phrase_bytes(budget->need / 2));
    uint64_t cards = budget->need / MAX(budget->ceiling, 1) + 1;
    advise(finding, REMEDY(SHARD, .number = (double)cards),
           "Shard the arrays over %" PRIu64 " cards or more, with jax.sharding.NamedSharding.",
           cards);
}

static void explain_compilation(const struct analysis *analysis, const struct budget *budget,
                                struct finding *finding) {
    finding->headline = "compiling needs more than is left";
    finding->summary = phrase(
        "XLA tries kernels on buffers of their real sizes as it compiles. One of about %s did "
        "not fit beside its others and %s in use.",
        phrase_bytes(analysis->request->bytes), phrase_bytes(budget->in_use));
    advise(finding, REMEDY(SET_ENV, .value = "XLA_FLAGS=" NO_AUTOTUNING),
           "Add " NO_AUTOTUNING
           " to XLA_FLAGS. Kernels may be slower, and the step must still fit.");
    advise(finding, REMEDY(USE_LESS),
           "Or compile before the arrays exist, with jax.jit(f).lower(...).compile() on "
           "jax.ShapeDtypeStruct arguments.");
}

static const char *headline_for(const struct budget *budget) {
    if (budget->extra < budget->in_use && budget->step.arguments < budget->in_use / 2)
        return "its live arrays leave too little room";
    return budget->step.name ? "one step needs more than there is" : "the array does not fit";
}

static void explain(struct analysis *analysis, const struct figures *figures,
                    struct finding *finding) {
    const struct budget *budget = &figures->budget;
    const struct inventory *device = analysis->device;
    if (budget->is_compilation) {
        describe_work(analysis, budget, finding);
        explain_compilation(analysis, budget, finding);
        return;
    }
    finding->headline = headline_for(budget);
    finding->summary = phrase(
        "%s needed %s%s beside %s in use: %s in all. JAX could have about %s of this card%s.",
        phrase_work_first(budget), budget->is_whole ? "" : "at least ", phrase_bytes(budget->extra),
        phrase_bytes(budget->in_use), phrase_bytes(budget->need), phrase_estimate(budget->room),
        budget->ceiling < budget->room
            ? phrase(", and its pool is %s", phrase_bytes(budget->ceiling))
            : "");
    describe_work(analysis, budget, finding);
    if (budget->in_use >= budget->extra)
        describe_top_line(device, finding);

    bool is_one_operation = step_call_of(analysis, budget).is_one_operation;
    if (!is_one_operation)
        advise_on_temporaries(budget, finding);
    if (!finding->remedies->len && budget->extra >= budget->in_use / 2)
        advise_on_results(budget, is_one_operation, finding);
    advise_on_live_arrays(analysis, budget, finding);
    if (budget->has_arena)
        add_will_not_help(finding, "A higher memory fraction alone, or no preallocation: the whole "
                                   "card is too small.");
}

DEFINE_CAUSE(xla_working_set, FIGURE(in_use), FIGURE(saved), FIGURE(needed));
