/* Tensors that were put to sleep cannot have their memory back: something took it meanwhile. */
#include "advice/waking.h"
#include "causes/cause.h"

struct figures {
    uint64_t asleep, woken, never_asleep;
    struct sleepers sleepers;
};

static enum weight detect(struct analysis *analysis, struct figures *figures) {
    if (!shortage_of(analysis)->is_waking)
        return ABSENT;
    struct sleepers sleepers = sleepers_of(analysis);
    *figures = (struct figures){sleepers.asleep, sleepers.woken, sleepers.never_asleep, sleepers};
    return ROOT;
}

static void explain(struct analysis *analysis, const struct figures *figures,
                    struct finding *finding) {
    const struct shortage *shortage = shortage_of(analysis);
    finding->headline =
        phrase("sleeping %ss have no room to wake", analysis->framework->words.block);
    finding->summary = phrase_waking(&figures->sleepers, shortage);
    advise_making_room_to_wake(analysis, &figures->sleepers, shortage, finding);
    uint64_t percent = shortage->cure / MAX(shortage->capacity / 100, 1) + 1;
    if (shortage->cure < figures->asleep + figures->woken)
        advise(finding,
               REMEDY(SLEEP_LESS, .number = (double)shortage->cure, .frees = shortage->cure),
               "Make what sleeps %s smaller (in vLLM, lower gpu_memory_utilization by %.2f).",
               phrase_bytes(shortage->cure), (double)percent / 100);
    if (finding->remedies->len == 0)
        advise_using_less(shortage, finding);
}

DEFINE_CAUSE(waking, FIGURE(asleep), FIGURE(woken), FIGURE(never_asleep));
