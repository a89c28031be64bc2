#include "frameworks/xla/work_words.h"

#include "advice/xla_fraction.h"

const char *phrase_work(const struct budget *budget) {
    if (budget->step.name)
        return budget->step.name;
    return budget->is_transfer      ? "the transfer"
           : budget->is_compilation ? "the compiler"
                                    : "the request";
}

const char *phrase_work_first(const struct budget *budget) {
    return budget->step.name ?: phrase_capital(phrase_work(budget));
}

static void add_figure(struct finding *finding, const char *name, uint64_t bytes) {
    g_array_append_vals(finding->figures, &(struct figure){name, FIGURE_WHOLE, .whole = bytes}, 1);
}

void describe_work(const struct analysis *analysis, const struct budget *budget,
                   struct finding *finding) {
    const struct xla_step *step = &budget->step;
    const char *device = phrase_device(analysis->device->where);
    finding->title = budget->obstacle == OBSTACLE_CARD ? phrase("%s ran out of memory", device)
                                                       : phrase("JAX's pool ran out on %s", device);
    add_figure(finding, "arguments", step->name ? step->arguments : UNKNOWN_BYTES);
    add_figure(finding, "outputs", step->name ? step->outputs : UNKNOWN_BYTES);
    add_figure(finding, "temporaries", step->name ? step->temporaries : UNKNOWN_BYTES);
    if (!step->name)
        return;
    add_evidence(finding, "%s has arguments %s, outputs %s%s and temporaries %s.%s", step->name,
                 phrase_bytes(step->arguments), phrase_bytes(step->outputs),
                 step->aliased ? phrase(" (%s in donated memory)", phrase_bytes(step->aliased))
                               : "",
                 phrase_bytes(step->temporaries),
                 budget->is_past ? " It was dispatched before the failure was seen." : "");
}

struct remedy fraction_remedy(const struct analysis *analysis, const struct budget *budget,
                              double fraction) {
    uint64_t allowed = (uint64_t)(fraction * (double)analysis->device->card->capacity);
    return REMEDY(SET_ENV, .value = xla_fraction_setting(analysis->catalog, fraction),
                  .frees = bytes_less(allowed, budget->ceiling));
}
