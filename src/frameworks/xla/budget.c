#include "frameworks/xla/budget.h"

#include "advice/xla_fraction.h"
#include "measure/program.h"

enum { HUNDREDTHS = 100, MOST_HUNDREDTHS = 95 };

/* Beside the pool, for code, cuBLAS, cuDNN and NCCL, which take their memory later. */
#define LEFT_FOR_LIBRARIES (512 * MIB)

static struct xla_step step_in(const struct fact *fact) {
    return (struct xla_step){fact_text(fact, "name"),
                             fact_number(fact, "arguments"),
                             fact_number(fact, "outputs"),
                             fact_number(fact, "temporaries"),
                             MIN(fact_number(fact, "aliased"), fact_number(fact, "donated")),
                             fact_number(fact, "donatable")};
}

static bool says(const struct fact *fact, const char *key, const char *value) {
    return g_strcmp0(fact_text(fact, key), value) == 0;
}

static void measure_work(const struct analysis *analysis, struct budget *budget) {
    const struct refusal *request = analysis->request;
    const struct fact *failure = fact_of(analysis, "xla_failure");
    const struct fact *step = fact_of(analysis, "xla_step");
    budget->step = step_in(step);
    budget->is_compilation = says(failure, "work", "compilation");
    budget->is_transfer = says(failure, "work", "transfer");
    budget->is_past = fact_number(failure, "is_past");
    budget->was_refused_temporaries = says(failure, "part", "temporaries");
    budget->is_whole = budget->was_refused_temporaries || says(failure, "part", "array");
    budget->largest_hole = fact_number(failure, "largest_hole");

    uint64_t planned =
        bytes_less(budget->step.outputs, budget->step.aliased) + budget->step.temporaries;
    budget->extra = budget->is_whole ? MAX(planned, request->bytes) : planned + request->bytes;
    const struct pool_total *total = inventory_pool(analysis->device, request->pool);
    uint64_t arrays =
        (total ? total->in_use : 0) + (budget->is_past ? fact_number(step, "donated") : 0);
    /* XLA's count includes the outputs that it had found room for. */
    uint64_t new_outputs = bytes_less(budget->step.outputs, budget->step.aliased);
    budget->in_use = MAX(arrays, bytes_less(request->pool_allocated, new_outputs));
    budget->need = budget->in_use + budget->extra;
}

/* An arena that was set aside may grow, but what it gains need not adjoin its idle part, so a large
 * request cannot count on that. */
static void measure_pool(const struct analysis *analysis, struct budget *budget) {
    const struct refusal *request = analysis->request;
    const struct inventory *device = analysis->device;
    const struct pool_total *total = inventory_pool(device, request->pool);
    budget->has_arena = request->pool_limit;
    budget->preallocates =
        request->pool_reserved && xla_preallocates(analysis->catalog, device->where);
    budget->reserved = request->pool_reserved;
    if (!budget->has_arena)
        budget->reserved =
            (total ? total->layout->reserved : 0) + usage_driver_pools_idle(device->usage);
    budget->room =
        budget->reserved + bytes_less(device->ledger.free, driver_slack(device->card->capacity));
    budget->ceiling = budget->room;
    if (budget->has_arena)
        budget->ceiling =
            MIN(budget->room, budget->preallocates ? budget->reserved : request->pool_limit);
}

/* Any pool that is nearly full has a few holes, and they are not why. */
static enum obstacle obstacle_in(const struct budget *budget) {
    if (!budget->has_arena || budget->need > budget->room)
        return OBSTACLE_CARD;
    if (budget->need > budget->ceiling)
        return OBSTACLE_LIMIT;
    if (is_share(budget->ceiling - budget->in_use, budget->ceiling, NOTABLY_IDLE_SHARE))
        return OBSTACLE_PIECES;
    return budget->room - budget->ceiling >= budget->extra ? OBSTACLE_LIMIT : OBSTACLE_CARD;
}

struct budget budget_of(const struct analysis *analysis) {
    struct budget budget = {0};
    if (!analysis->device || analysis->device->ledger.free == UNKNOWN_BYTES)
        return budget;
    budget.is_known = true;
    measure_work(analysis, &budget);
    measure_pool(analysis, &budget);
    budget.obstacle = obstacle_in(&budget);
    budget.lacks = bytes_less(budget.need, budget.ceiling) ?: analysis->request->bytes;
    return budget;
}

static uint64_t hundredth_of_card(const struct analysis *analysis) {
    return MAX(analysis->device->card->capacity / HUNDREDTHS, 1);
}

/* The allocator rounds each array, so the very size is not enough. */
double least_fraction(const struct analysis *analysis, uint64_t bytes) {
    uint64_t hundredths = (bytes + DRIVER_PAGE) / hundredth_of_card(analysis) + 1;
    return (double)hundredths / HUNDREDTHS;
}

double roomy_fraction(const struct analysis *analysis, const struct budget *budget,
                      uint64_t bytes) {
    uint64_t safe = bytes_less(budget->room + driver_slack(analysis->device->card->capacity),
                               LEFT_FOR_LIBRARIES);
    uint64_t hundredths = MIN(safe / hundredth_of_card(analysis), MOST_HUNDREDTHS);
    return MAX((double)hundredths / HUNDREDTHS, least_fraction(analysis, bytes));
}

bool xla_measure_shortage(struct analysis *analysis, struct shortage *shortage) {
    struct budget budget = budget_of(analysis);
    if (!budget.is_known)
        return false;
    if (budget.obstacle != OBSTACLE_CARD) {
        *shortage = (struct shortage){.capacity = budget.ceiling,
                                      .free = bytes_less(budget.ceiling, budget.in_use),
                                      .needed = budget.extra,
                                      .missing = budget.lacks,
                                      .cure = budget.lacks,
                                      .is_at_limit = true,
                                      .is_sized = true};
        return true;
    }
    uint64_t free_bytes = analysis->device->ledger.free;
    uint64_t needed = bytes_less(budget.need, budget.reserved);
    uint64_t cure = MAX(bytes_less(budget.need, budget.room), DRIVER_PAGE);
    *shortage = (struct shortage){.capacity = analysis->device->card->capacity,
                                  .free = free_bytes,
                                  .needed = needed,
                                  .missing = needed > free_bytes ? needed - free_bytes
                                                                 : MIN(cure, LIKELY_KEPT_BACK),
                                  .cure = cure,
                                  .is_sized = true};
    return true;
}
