/* Memory that earlier work should have let go of is still there. growth_ahead.c is the same
 * cause before any failure. */
#include "measure/growth.h"
#include "advice/letting_go.h"
#include "advice/library_setting.h"
#include "advice/piling_up.h"
#include "causes/cause.h"
#include "measure/repetitions.h"
#include "measure/replay.h"
#include "measure/workload.h"

struct figures {
    uint64_t kept;
    uint64_t each_repetition; /* 0 for leftovers */
    struct rise rise;
    struct leftovers leftovers;
};

/* A loop whose results are being joined is over, so room for this request does put things right. */
static bool is_joining_among_holes(struct analysis *analysis) {
    struct operation asked =
        identify_operation(analysis->state->identifier, analysis->request->site);
    if (!(asked.traits & JOINS) ||
        activity_in(analysis, analysis->request->site) == DOING_FORWARD ||
        !is_share_of_card(analysis, analysis->layout->stranded, IDLE_ROOT_SHARE))
        return false;
    const struct replay *replay = replay_of(analysis);
    return replay && replay->growing.likely_fits;
}

static enum weight detect(struct analysis *analysis, struct figures *figures) {
    const struct shortage *shortage = shortage_of(analysis);
    uint64_t missing = shortage ? shortage->missing : 0;
    struct leftovers leftovers = leftovers_of(analysis);
    if (leftovers.bytes < missing || !is_share_of_card(analysis, leftovers.bytes, GROWTH_SHARE))
        leftovers.bytes = 0;

    /* A leak in a server leaves failed attempts behind it too, so the larger of the two counts. */
    struct rise rise = rise_of(analysis);
    uint64_t kept = rise.piled + rise.rounding;
    if (kept > leftovers.bytes) {
        struct holder holder = identity_in(analysis, leak_oldest(top_leak(&rise))).holder;
        if (!leftovers.bytes || !(holder.in_cycle || holder.through_traceback)) {
            *figures = (struct figures){kept, rise.each, .rise = rise};
            /* The request for a longer buffer goes with the buffer. */
            bool is_part = rise.swells && is_refused_stack(analysis, top_leak(&rise)->site);
            if (analysis->request && !is_part && is_joining_among_holes(analysis))
                return CONTRIBUTES;
            return kept >= missing || is_part ? ROOT : CONTRIBUTES;
        }
    }
    *figures = (struct figures){leftovers.bytes, .leftovers = leftovers};
    return leftovers.bytes ? ROOT : ABSENT;
}

static void describe_holders(const struct keeper *keeper, struct finding *finding) {
    const char *carrier = fact_text(keeper->fact, "variable");
    if (carrier) {
        add_evidence(finding, "It is held by the autograd graph behind %s, which %s.", carrier,
                     keeper->kind == KEPT_BY_TOTAL ? "each turn adds to"
                                                   : "each turn passes to the next");
        return;
    }
    if (!keeper->holder.path)
        return;
    const char *hook = keeper->kind == KEPT_BY_HOOK ? fact_text(keeper->fact, "function") : NULL;
    struct holder holder = keeper->holder;
    if (keeper->sharer_count == 1 && !holder.through_graph)
        holder.path = phrase_sharer(&keeper->sharers[0]);
    holder.scope = hook ? NULL : holder.scope; /* for want of room */
    const char *text = phrase_holder(&holder);
    for (unsigned i = 0;
         keeper->sharer_count > 1 && !holder.through_graph && i < keeper->sharer_count; i++) {
        const struct sharer *sharer = &keeper->sharers[i];
        const char *joint = i + 1 < keeper->sharer_count ? ", " : " and ";
        text = phrase("%s%s%s (%s)", i ? text : "", i ? joint : "", phrase_sharer(sharer),
                      phrase_bytes(sharer->bytes));
    }
    add_evidence(finding, "It is held by %s%s.", text,
                 hook ? phrase(", which the forward hook %s() fills", hook) : "");
}

static const char *headline_for(enum keeper_kind kind) {
    switch (kind) {
    case KEPT_BY_TRAINER:
        return "Trainer gathers every batch's predictions";
    case KEPT_BY_MODELS_CACHE:
        return "the model's cache grows with each call";
    case KEPT_MODELS:
        return "the models of earlier rounds are still kept";
    case KEPT_BY_GENERATE:
        return "generate() keeps outputs for every token";
    default:
        return "memory piles up from step to step";
    }
}

static const char *summary_of(struct analysis *analysis, const struct rise *rise,
                              const struct keeper *keeper) {
    const char *piled = phrase_bytes(rise->piled);
    if (keeper->kind == KEPT_BY_TRAINER)
        return phrase("They stay on the card until the evaluation ends, and take %s so far.",
                      piled);
    const char *rounded = rise->rounding ? phrase(" The driver rounds that up to about %s.",
                                                  phrase_bytes(rise->piled + rise->rounding))
                                         : "";
    if (rise->pace.per_second > 0)
        return phrase("It has gained about %s: %s by now.%s", phrase_pace(rise), piled, rounded);
    const char *since = "by now";
    if (rise->began)
        since = phrase("since repetition %" PRIu64 " of %" PRIu64, rise->began,
                       repetitions_of(analysis)->count);
    else if (rise->turns)
        since = phrase("from the last %" PRIu64, rise->turns);
    return phrase("Each repetition leaves about %s more in use: %s %s.%s", phrase_bytes(rise->each),
                  piled, since, rounded);
}

static void explain_rise(struct analysis *analysis, const struct rise *rise,
                         struct finding *finding) {
    struct keeper keeper = keeper_of(analysis, rise);
    const struct pool *pool = leak_oldest(top_leak(rise))->pool;
    finding->headline = keeper.feeds_first_backward
                            ? "one step's graph grows with each turn of a loop"
                            : headline_for(keeper.kind);
    finding->summary = summary_of(analysis, rise, &keeper);
    describe_holders(&keeper, finding);
    describe_leaking_lines(analysis, rise, finding);
    advise_letting_go(analysis, rise, &keeper, finding);
    if (pool && pool->framework->words.flush_short)
        add_will_not_help(finding, "%s: these %s still count as in use.",
                          pool->framework->words.flush_short, phrase_blocks(pool->framework));
}

static void advise_on_exception(struct analysis *analysis, uint64_t bytes,
                                struct finding *finding) {
    struct remedy remedy =
        REMEDY(DROP_EXCEPTION, .frees = bytes,
               .setting = library_setting(analysis, ACTION_DROP_EXCEPTION, NULL));
    if (remedy.setting.typed)
        advise(finding, remedy, "Restart the kernel, or run this, for %s less: %s",
               phrase_bytes(bytes), remedy.setting.typed);
    else
        advise(finding, remedy,
               "Retry after the except block, not inside it, and keep no exception: %s less.",
               phrase_bytes(bytes));
}

static void explain(struct analysis *analysis, const struct figures *figures,
                    struct finding *finding) {
    const struct leftovers *found = &figures->leftovers;
    const char *bytes = phrase_bytes(found->bytes);
    if (!found->bytes) {
        explain_rise(analysis, &figures->rise, finding);
        return;
    }
    const char *blocks = phrase_blocks(analysis->device->wording);
    if (found->holder.in_cycle) {
        finding->headline = phrase("dead %s await Python's garbage collector", blocks);
        finding->summary = phrase("%s is in reference cycles that nothing uses any more.", bytes);
        advise(finding, REMEDY(COLLECT, .frees = found->bytes),
               "Break the cycle, or call gc.collect() after each step: %s less.", bytes);
    } else {
        finding->headline = phrase("a failed attempt's %s are still alive", blocks);
        finding->summary = phrase(
            "%s belongs to functions that raised an exception, which keeps their variables alive.",
            bytes);
        advise_on_exception(analysis, found->bytes, finding);
    }
    add_evidence(finding, "The largest is %s, held by %s.",
                 phrase_block(analysis->state, found->largest), phrase_holder(&found->holder));
    if (analysis->framework->words.flush_short)
        add_will_not_help(finding, "%s: these %s still count as in use.",
                          analysis->framework->words.flush_short, blocks);
}

DEFINE_CAUSE(growth, FIGURE(kept), FIGURE(each_repetition));
