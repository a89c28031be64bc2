/* Under WSL the driver grants more than the card has free. The job crawls, and may never fail. */
#include "causes/cause.h"
#include "measure/spill.h"

struct figures {
    const struct inventory *device; /* the worst in the run */
    uint64_t most_held, room, excess;
    uint64_t safe; /* what would stay on the card */
};

/* What would stay on the card, with room left for the code that CUDA loads later. */
static uint64_t safe_total(const struct inventory *device) {
    const struct usage *usage = device->usage;
    uint64_t capacity = device->card->capacity, slack = driver_slack(capacity);
    uint64_t safe = capacity - MIN(CONTEXT_ALLOWANCE, capacity / SPILL_MARGIN_DIVISOR);
    if (usage->most_room)
        safe = MIN(safe, bytes_less(usage->most_room, slack));
    if (filled_unmeasured(usage))
        safe = MIN(safe, bytes_less(MIN(usage->full_footprint, capacity),
                                    MIN(CONTEXT_ALLOWANCE + slack,
                                        capacity / UNMEASURED_SPILL_MARGIN_DIVISOR)));
    return safe;
}

static enum weight detect(struct analysis *analysis, struct figures *figures) {
    const struct scene *scene = analysis->scene;
    FOR_EACH(const struct process_state, state, scene->states) {
        FOR_EACH(const struct inventory, device, state->devices) {
            if (has_spilled(device) && (!figures->device || spill_excess(device) > figures->excess))
                *figures = (struct figures){device, spill_most_held(device), spill_room(device),
                                            spill_excess(device), safe_total(device)};
        }
    }
    if (!figures->device)
        return ABSENT;
    /* A spill refuses nothing, so a failure has another root. */
    return analysis->request || scene->kind == AT_ERROR ? CONTRIBUTES : ROOT;
}

/* A pool empties its cache only when it is refused, which here it is not. */
static bool advise_a_cap(const struct figures *figures, struct finding *finding) {
    const struct inventory *device = figures->device;
    const struct framework *framework = device->wording; /* no cap holds another pool back */
    uint64_t capacity = device->card->capacity, peak = device->usage->in_pools.peak;
    uint64_t percent =
        (uint64_t)(100 * (double)bytes_less(figures->safe, device->ledger.libraries) /
                   (double)capacity);
    uint64_t cap = capacity / 100 * percent, frees = figures->most_held - cap;
    if (!peak || peak > cap || !framework->words.set_cap)
        return false;
    add_evidence(finding,
                 "Its %ss never took more than %s: the rest was %s, which is emptied only when the "
                 "driver refuses.",
                 framework->words.block, phrase_bytes(peak), framework->words.cache);
    advise(finding, REMEDY(MEMORY_FRACTION, .number = (double)percent / 100, .frees = frees),
           "Call %s(%.2f) at start-up, so that %s empties its cache in time: %s less.",
           framework->words.set_cap, (double)percent / 100, framework->name, phrase_bytes(frees));
    return true;
}

static const char *summarise(const struct figures *figures) {
    uint64_t capacity = figures->device->card->capacity;
    const char *granted = phrase("WSL granted %s on a card of %s", phrase_bytes(figures->most_held),
                                 phrase_bytes(capacity));
    if (!figures->excess)
        return phrase("%s, which then had no memory free. Most likely a part was in the host's "
                      "RAM, where the GPU reaches it slowly.",
                      granted);
    const char *room = figures->room == capacity
                           ? ""
                           : phrase(", which had room for %s%s",
                                    figures->device->usage->most_room ? "" : "at most ",
                                    phrase_bytes(figures->room));
    return phrase("%s%s. At least %s was in the host's RAM, where the GPU reaches it slowly.",
                  granted, room, phrase_bytes(figures->excess));
}

static void explain(struct analysis *analysis, const struct figures *figures,
                    struct finding *finding) {
    uint64_t too_much = bytes_less(figures->most_held, figures->safe);
    finding->headline =
        phrase("%s %soverflowed into the host's RAM", phrase_device(figures->device->where),
               figures->excess ? "" : "probably ");
    finding->summary = summarise(figures);
    if (!advise_a_cap(figures, finding))
        advise(finding, REMEDY(USE_LESS, .number = (double)too_much, .frees = too_much),
               "Use %s less at the peak, with a smaller batch or model, to fit beside "
               "CUDA's own needs. `oomtrace-replay --at peak` lists what was held.",
               phrase_bytes(too_much));
    add_will_not_help(
        finding,
        "The driver's Sysmem Fallback Policy: users report that it has no effect under WSL.");
}

DEFINE_CAUSE(spilled, FIGURE(most_held), FIGURE(room), FIGURE(excess), FIGURE(safe));
