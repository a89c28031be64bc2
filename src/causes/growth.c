/* Memory that earlier work should have let go of is still there. The rule needs no failure. */
#include "measure/growth.h"
#include "advice/letting_go.h"
#include "advice/library_setting.h"
#include "causes/cause.h"
#include "measure/repetitions.h"
#include "measure/replay.h"
#include "measure/workload.h"

#include <string.h>

enum { NAMED_LINES = 2, COLUMNS_FOR_LINES = 77 };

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

/* One line of source may make several blocks, each with a stack of its own. */
static void describe_lines(struct analysis *analysis, const struct rise *rise,
                           struct finding *finding) {
    struct {
        const char *place;
        uint64_t bytes;
    } named[NAMED_LINES + 1] = {0};
    FOR_EACH(const struct leak, leak, rise->leaks) {
        const char *place = phrase_site(analysis->catalog, leak->site);
        size_t at = 0;
        while (at < NAMED_LINES && named[at].place && named[at].place != place)
            at++;
        named[at].place = at < NAMED_LINES ? place : "other lines";
        named[at].bytes += leak->piled;
    }
    const char *text = phrase("%s (%s)", named[0].place, phrase_bytes(named[0].bytes));
    uint64_t others = named[1].bytes + named[NAMED_LINES].bytes;
    if (named[1].place && is_share(named[1].bytes, rise->piled, SHARER_SHARE)) {
        const char *both =
            phrase("%s, %s (%s)", text, named[1].place, phrase_bytes(named[1].bytes));
        if (strlen(both) <= COLUMNS_FOR_LINES) {
            text = both;
            others -= named[1].bytes;
        }
    }
    add_evidence(finding, "It comes from %s%s.", text,
                 is_share(others, rise->piled, SHARER_SHARE) ? " and other lines" : "");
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
    const char *since = "by now";
    if (rise->began)
        since = phrase("since repetition %" PRIu64 " of %" PRIu64, rise->began,
                       repetitions_of(analysis)->count);
    else if (rise->turns)
        since = phrase("from the last %" PRIu64, rise->turns);
    return phrase("Each repetition leaves about %s more in use: %s %s.%s", phrase_bytes(rise->each),
                  piled, since,
                  rise->rounding ? phrase(" The driver rounds that up to about %s.",
                                          phrase_bytes(rise->piled + rise->rounding))
                                 : "");
}

static void explain_rise(struct analysis *analysis, const struct rise *rise,
                         struct finding *finding) {
    struct keeper keeper = keeper_of(analysis, rise);
    const struct leak *top = top_leak(rise);
    const struct pool *pool = leak_oldest(top)->pool;
    finding->headline = keeper.feeds_first_backward
                            ? "one step's graph grows with each turn of a loop"
                            : headline_for(keeper.kind);
    finding->summary = summary_of(analysis, rise, &keeper);
    describe_holders(&keeper, finding);
    if (!pool && analysis->device->has_pool)
        add_evidence(finding, "%s takes it straight from the driver, outside %s.",
                     library_in(catalog_native_stack(analysis->catalog, top->site.native_stack))
                         ?: "Native code",
                     phrase_cache(catalog_pool(analysis->catalog, 0)));
    describe_lines(analysis, rise, finding);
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
