#include "advice/piling_up.h"

#include "advice/letting_go.h"
#include "load/quotes.h"
#include "measure/thresholds.h"
#include "measure/workload.h"

#include <string.h>

enum { NAMED_LINES = 2, COLUMNS_FOR_LINES = 77, QUOTED_FRAMES = 2, QUOTED_CHARACTERS = 60 };

/* One line of source may make several blocks, each with a stack of its own. */
void describe_leaking_lines(struct analysis *analysis, const struct rise *rise,
                            struct finding *finding) {
    const struct leak *top = top_leak(rise);
    if (!leak_oldest(top)->pool && analysis->device->has_pool)
        add_evidence(finding, "%s takes it straight from the driver, outside %s.",
                     library_in(catalog_native_stack(analysis->catalog, top->site.native_stack))
                         ?: "Native code",
                     phrase_cache(catalog_pool(analysis->catalog, 0)));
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

/* In the shortest unit that the figure is worth reading in. */
const char *phrase_pace(const struct rise *rise) {
    static const struct {
        const char *name;
        double seconds;
    } units[] = {{"a second", 1}, {"a minute", 60}, {"an hour", 3600}, {"a day", 86400}};
    const struct pace *pace = &rise->pace;
    size_t unit = 0;
    while (unit + 1 < G_N_ELEMENTS(units) && units[unit + 1].seconds * 2e6 <= (double)pace->span_us)
        unit++;
    return phrase("%s %s for %s", phrase_bytes((uint64_t)(pace->per_second * units[unit].seconds)),
                  units[unit].name,
                  phrase_duration(rise->swells
                                      ? pace->span_us
                                      : pace->latest_us - leak_oldest(top_leak(rise))->time_us));
}

/* The index beyond the outermost call of a model, or 0. */
static guint outside_models(const GArray *stack) {
    guint index = stack->len;
    while (index &&
           activity_of_frame(&g_array_index(stack, struct frame, index - 1)) != DOING_FORWARD)
        index--;
    return index;
}

/* With no holder to name, the source is the best hint. The innermost line may be a helper's or a
 * model's, and the loop that keeps the result is then its caller. */
static void quote_users_lines(const struct trend *trend, struct finding *finding) {
    const struct analysis *analysis = trend->analysis;
    const GArray *stack = catalog_stack(analysis->catalog, trend->site);
    for (guint i = 0, quoted = 0; i < stack->len && quoted < QUOTED_FRAMES; i++) {
        const struct frame *frame = &g_array_index(stack, struct frame, i);
        if (!frame->file || owner_of_frame(analysis->catalog, stack, i) != OWNER_USER)
            continue;
        g_autofree char *source = process_source_line(analysis->process, frame);
        g_autofree char *valid = g_utf8_make_valid(source ?: "", -1);
        g_autofree char *start =
            g_utf8_substring(valid, 0, MIN(g_utf8_strlen(valid, -1), QUOTED_CHARACTERS));
        if (source || quoted)
            add_evidence(finding, "%s %s%s%s%s", quoted ? "from" : "at", phrase_frame(frame),
                         source ? ": " : "", start, strlen(start) < strlen(valid) ? "…" : "");
        quoted++;
        i = MAX(i + 1, outside_models(stack)) - 1;
    }
}

static const char *what_fills(const struct trend *trend) {
    const char *device = phrase_device(trend->analysis->device->where);
    return trend->is_pools_limit
               ? phrase("%s on %s", phrase_cache(leak_oldest(top_leak(&trend->rise))->pool), device)
               : device;
}

static const char *phrase_time_left(const struct trend *trend) {
    return trend->left_us < G_USEC_PER_SEC ? "under a second"
                                           : phrase("about %s", phrase_duration(trend->left_us));
}

static const char *outlook_of(const struct trend *trend) {
    const char *what = what_fills(trend);
    if (trend->left_us == UNKNOWN_TIME)
        return phrase("%s was filling until the program paused", what);
    const struct process *process = trend->analysis->process;
    if (trend->is_in_past)
        return phrase("at that moment %s was %s from full", what, phrase_time_left(trend));
    if (process->running)
        return phrase("at this rate %s is full in %s", what, phrase_time_left(trend));
    return phrase("%s%s was still filling at the end",
                  process_has_failed(process) ? "" : "no failure, but ", what);
}

/* A graph saves a block from many of a model's lines, where a list of results has one line's.
 * A KV cache has several too, which are concatenations. */
static bool may_be_graphs(const struct trend *trend) {
    unsigned in_model = 0;
    FOR_EACH(const struct leak, leak, trend->rise.leaks)
        in_model +=
            activity_in(trend->analysis, leak->site) == DOING_FORWARD &&
            !(identify_operation(trend->analysis->state->identifier, leak->site).traits & JOINS);
    return in_model > 1 && trend->analysis->framework->words.no_grad;
}

void describe_trend(const struct trend *trend, struct finding *finding) {
    const struct rise *rise = &trend->rise;
    finding->forecast_for = trend->analysis->process;
    finding->title = outlook_of(trend);
    finding->headline = "memory piles up";
    finding->summary = phrase("It has gained about %s, %s in all. %s is left.", phrase_pace(rise),
                              phrase_bytes(trend->piled), phrase_bytes(trend->room));
    if (is_share(rise->pace.step, trend->room, NOTABLE_PEAK_SHARE))
        add_evidence(finding, "That allows for the %s more that the program has needed at times.",
                     phrase_bytes(rise->pace.step));
    describe_leaking_lines(trend->analysis, rise, finding);
    if (!trend->analysis->process->running && !trend->is_in_past)
        add_evidence(finding, "That matters only to a longer run, which would fill the rest in %s.",
                     phrase_time_left(trend));
    quote_users_lines(trend, finding);
    if (may_be_graphs(trend))
        advise(
            finding, REMEDY(DETACH, .frees = rise->piled),
            "If a loss or an output is kept with its graph, keep loss.item() or x.detach().cpu().");
    struct keeper unnamed = {.kind = rise->swells                        ? KEPT_BY_BUFFER
                                     : leak_oldest(top_leak(rise))->pool ? KEPT_BY_CONTAINER
                                                                         : KEPT_UNFREED};
    advise_letting_go(trend->analysis, rise, &unnamed, finding);
}
