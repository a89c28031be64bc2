/* Under WSL the driver grants more than the card has. The job crawls, and may never fail. */
#include "diagnose/findings.h"
#include "diagnose/phrases.h"
#include "diagnose/shortage.h"

static uint64_t most_held(const struct holdings *device) {
    return MAX(device->usage->held.peak, usage_footprint(device->usage));
}

static uint64_t excess_of(const struct holdings *device) {
    bool has_limit = device->card->capacity && !device->card->integrated;
    return has_limit ? bytes_less(most_held(device), device->card->capacity) : 0;
}

static const struct holdings *find_worst(const struct scene *scene) {
    const struct holdings *worst = NULL;
    for (guint i = 0; i < scene->states->len; i++) {
        const struct process_state *state = scene->states->pdata[i];
        for (guint j = 0; j < state->devices->len; j++) {
            const struct holdings *device = state->devices->pdata[j];
            if (catalog_fact(state->process->catalog, "wsl") &&
                excess_of(device) > (worst ? excess_of(worst) : 0))
                worst = device;
        }
    }
    return worst;
}

/* PyTorch empties its cache only when it is refused, which here it is not. */
static bool advise_a_cap(const struct holdings *device, uint64_t margin, struct finding *finding) {
    uint64_t capacity = device->card->capacity, tensors = device->usage->tensors.peak;
    uint64_t percent =
        (uint64_t)(100 * (double)bytes_less(capacity, margin + device->ledger.libraries) /
                   (double)capacity);
    uint64_t cap = capacity / 100 * percent;
    if (!tensors || tensors > cap)
        return false;
    finding_add(finding->evidence,
                phrase("Its tensors never took more than %s: the rest was PyTorch's cache, which "
                       "is emptied only when the driver refuses.",
                       phrase_bytes(tensors)));
    finding_advise(finding,
                   phrase("Call torch.cuda.set_per_process_memory_fraction(%.2f) at start-up, so "
                          "that PyTorch empties its cache in time: %s less.",
                          (double)percent / 100, phrase_bytes(most_held(device) - cap)),
                   "memory-fraction", .number = (double)percent / 100,
                   .frees = most_held(device) - cap);
    return true;
}

bool diagnose_spilled(const struct scene *scene, struct finding *finding) {
    const struct holdings *device = find_worst(scene);
    if (!device)
        return false;
    uint64_t capacity = device->card->capacity, excess = excess_of(device);
    uint64_t margin = MIN(CONTEXT_ALLOWANCE, capacity / 8);
    finding->headline = phrase("%s overflowed into the host's RAM", phrase_device(device->where));
    /* A spill refuses nothing, so a failure has another root. */
    finding->only_contributes = scene->kind == AT_FAILURE || scene->kind == AT_ERROR;
    finding->summary =
        phrase("WSL granted %s on a card of %s. At least %s was in the host's RAM, "
               "where the GPU reaches it slowly.",
               phrase_bytes(most_held(device)), phrase_bytes(capacity), phrase_bytes(excess));
    if (!advise_a_cap(device, margin, finding))
        finding_advise(
            finding,
            phrase("Use %s less at the peak, with a smaller batch or model, to fit beside "
                   "CUDA's own needs. `oomtrace-replay --at peak` lists what was held.",
                   phrase_bytes(excess + margin)),
            "use-less", .number = (double)(excess + margin), .frees = excess + margin);
    finding_add(finding->will_not_help, "The driver's Sysmem Fallback Policy: users report that it "
                                        "has no effect under WSL.");
    return true;
}
