/* An arena gives nothing back. So memory piles up with each new session, and with each input that
 * is larger than those before it. */
#include "measure/growth.h"
#include "causes/cause.h"
#include "frameworks/onnxruntime/arena.h"
#include "frameworks/onnxruntime/options.h"

struct figures {
    uint64_t kept, each_repetition;
    struct rise rise;
};

static enum weight detect(struct analysis *analysis, struct figures *figures) {
    struct rise rise = rise_of(analysis);
    *figures = (struct figures){rise.piled, rise.each, rise};
    if (!rise.piled || !arena_has(analysis, leak_oldest(top_leak(&rise))))
        return ABSENT;
    return rise.piled >= shortage_of(analysis)->missing ? ROOT : CONTRIBUTES;
}

/* One arena would have used a region of the same size again. */
static bool keeps_getting_larger(const struct leak *leak) {
    uint64_t largest = 0;
    guint last_record = 0;
    FOR_EACH(const struct allocation, region, leak->blocks)
        if (region->bytes > largest) {
            largest = region->bytes;
            last_record = region_index;
        }
    return last_record >= leak->blocks->len / 2;
}

static void explain(struct analysis *analysis, const struct figures *figures,
                    struct finding *finding) {
    const struct leak *leak = top_leak(&figures->rise);
    const char *kept = phrase_bytes(figures->kept);
    finding->headline = "memory piles up from run to run";
    finding->summary = phrase(
        "Each repetition leaves about %s more with onnxruntime: %s by now, most of it from %s.",
        phrase_bytes(figures->each_repetition), kept, phrase_site(analysis->catalog, leak->site));
    if (keeps_getting_larger(leak))
        advise_shrinking("Each larger input gets new regions, so", analysis->device->where,
                         figures->kept, finding);
    else
        advise(finding, REMEDY(FREE, .frees = figures->kept),
               "Make one session and use it again, since each has its own arena, and drop the "
               "outputs that stay on the card: about %s less.",
               kept);
}

DEFINE_CAUSE(onnxruntime_growth, FIGURE(kept), FIGURE(each_repetition));
