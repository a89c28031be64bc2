#include "advice/waking.h"

struct sleepers sleepers_of(const struct analysis *analysis) {
    struct sleepers sleepers = {.asleep = analysis->device->asleep_reserved};
    FOR_EACH(const struct allocation, block, analysis->device->live) {
        if (block->link || (!block->pool && identity_in(analysis, block).role == ROLE_KV_CACHE)) {
            sleepers.woken += block->bytes;
        } else if (!block->managed) {
            sleepers.never_asleep += block->bytes;
            sleepers.largest_never_asleep = sleepers.largest_never_asleep ?: block;
        }
    }
    return sleepers;
}

const char *phrase_waking(const struct sleepers *sleepers, const struct shortage *shortage) {
    return phrase("%s is still asleep. %s", phrase_bytes(sleepers->asleep),
                  sleepers->asleep <= shortage->free
                      ? phrase_shortage(shortage)
                      : phrase("The card had %s free, %s too little to wake it all.",
                               phrase_bytes(shortage->free), phrase_bytes(shortage->missing)));
}

static void advise_on_own_memory(struct analysis *analysis, const struct sleepers *sleepers,
                                 const struct shortage *shortage, struct finding *finding) {
    const struct framework_words *words = &analysis->framework->words;
    const char *line = phrase_site(analysis->catalog, analysis->request->site);
    const struct pool_total *own = inventory_framework_pool(analysis->device);
    uint64_t others = analysis->device->layout.wholly_idle - (own ? own->layout->wholly_idle : 0);
    uint64_t cached = bytes_less(analysis->device->ledger.releasable, others),
             rest = bytes_less(shortage->cure, cached);
    if (!words->flush)
        return;
    if (cached >= shortage->missing)
        advise(finding, REMEDY(EMPTY_CACHE, .frees = cached),
               "Call %s before %s: that frees up to %s.", words->flush, line, phrase_bytes(cached));
    else if (cached)
        add_will_not_help(finding, "%s alone: it frees at most %s.", words->flush_short,
                          phrase_bytes(cached));
    if (rest && sleepers->never_asleep >= rest)
        advise(finding, REMEDY(USE_LESS, .number = (double)rest, .frees = shortage->cure),
               "Before %s, delete %s of %ss or move them to the CPU, and call %s.", line,
               phrase_bytes(rest), words->block, words->flush);
}

/* The trainer is often another process of the same job. */
static void advise_on_neighbours(const struct ledger *ledger, uint64_t cure,
                                 struct finding *finding) {
    bool are_listed = ledger->other_processes != UNKNOWN_BYTES;
    uint64_t held =
        are_listed ? ledger->other_processes : bytes_less(ledger->unattributed, CONTEXT_ALLOWANCE);
    if (held >= cure)
        advise(finding, REMEDY(OTHERS_USE_LESS, .number = (double)cure, .frees = cure),
               "Other processes %s %s of the card. Have them give back %s first: a trainer can "
               "offload its tensors and empty its cache.",
               are_listed ? "hold" : "seem to hold at least", phrase_bytes(held),
               phrase_bytes(cure));
}

void advise_making_room_to_wake(struct analysis *analysis, const struct sleepers *sleepers,
                                const struct shortage *shortage, struct finding *finding) {
    if (sleepers->largest_never_asleep)
        add_evidence(finding,
                     "Outside what sleeps, the process has %s in use. The largest part is %s.",
                     phrase_bytes(sleepers->never_asleep),
                     phrase_block(analysis->state, sleepers->largest_never_asleep));
    advise_on_own_memory(analysis, sleepers, shortage, finding);
    advise_on_neighbours(&analysis->device->ledger, shortage->cure, finding);
}
