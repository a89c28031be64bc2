#include "output/whatif/text.h"

#include "frameworks/torch/allocator/environment.h"
#include "output/report.h"
#include "output/screen.h"

enum { TEXT_COLUMN = 17 };

static void row(struct screen *screen, const char *label, const char *text) {
    screen_put(screen, STRONG, "  %s", label);
    screen_move_to(screen, TEXT_COLUMN);
    screen_paragraph(screen, text);
}

static const char *describe_setup(const struct whatif *whatif, struct allocator_settings settings,
                                  uint64_t capacity) {
    const char *card = phrase("a card of %s", capacity ? phrase_bytes(capacity) : "unknown size");
    const char *cap = "";
    if (whatif->setup.cap_leeway && settings.fraction == whatif->setup.settings.fraction) {
        cap = phrase(", capped by the program at %s or more",
                     phrase_bytes((uint64_t)(settings.fraction * (double)capacity)));
        settings.fraction = 0;
    }
    const char *text = allocator_settings_text(&settings);
    return whatif->setup.has_feed
               ? phrase("%s with %s%s", card, *text ? text : "default settings", cap)
               : card;
}

static const char *answer(const struct whatif *whatif) {
    const struct allocator_trial *trial = &whatif->trial;
    const char *margin = phrase("%s%s", trial->error_above && trial->certain ? "at least " : "",
                                phrase_bytes(trial->margin));
    const char *lack = trial->shortfall ? phrase(", by %s", phrase_bytes(trial->shortfall)) : "";
    if (trial->fits && (trial->doubts & DOUBT_NOT_DEVICE))
        return "all that came before the failure fits";
    if (trial->fits && (trial->doubts & DOUBTS_UNBOUNDED))
        return "everything fits";
    if (!whatif->setup.failure)
        return trial->fits ? phrase("all that was recorded fits, with %s free at the peak", margin)
                           : phrase("the recorded run does not fit%s", lack);
    if (trial->fits)
        return phrase("the failed request fits, with %s to spare", margin);
    return phrase("%s request does not fit%s", trial->stop.early ? "an earlier" : "the failed",
                  lack);
}

static const char *request(const struct whatif *whatif, uint64_t bytes, struct trace_site site) {
    struct catalog *catalog = whatif->setup.process->catalog;
    const struct shape *shape = catalog_shape(catalog, site.shape);
    return phrase(
        "%s%s%s%s", bytes ? phrase_bytes(bytes) : "an unknown size", shape ? " " : "",
        phrase_shape(shape),
        site.python_stack || site.native_stack ? phrase(" at %s", phrase_site(catalog, site)) : "");
}

static const char *peak(const struct whatif *whatif, uint64_t reserved, uint64_t total) {
    if (!whatif->setup.has_feed)
        return phrase("peak %s on the card", phrase_bytes(total));
    return phrase("peak %s reserved by PyTorch, %s on the card", phrase_bytes(reserved),
                  phrase_bytes(total));
}

static void put_recorded(struct screen *screen, const struct whatif *whatif) {
    const struct allocator_case *setup = &whatif->setup;
    const struct allocator_match *match = &whatif->match;
    const struct refusal *failure = setup->failure;
    if (failure)
        row(screen, "Failed request", request(whatif, failure->bytes, failure->site));
    row(screen, "Recorded",
        phrase("%s of %s: %s", phrase_device(setup->device), phrase_process(setup->process),
               describe_setup(whatif, setup->settings, setup->capacity)));
    row(screen, "", peak(whatif, match->peak_reserved, match->peak_total));
    if (failure && match->shortfall)
        row(screen, "",
            phrase(
                "%s%s short%s", setup->cap_leeway ? "up to " : "", phrase_bytes(match->shortfall),
                is_torch_pool(failure->pool) ? phrase("; the largest hole that it could use was %s",
                                                      phrase_bytes(match->largest_hole))
                                             : ""));
}

static void put_trial(struct screen *screen, const struct whatif *whatif) {
    const struct allocator_trial *trial = &whatif->trial;
    row(screen, "What if", describe_setup(whatif, trial->settings, trial->capacity));
    row(screen, "",
        phrase("%s%s", peak(whatif, trial->peak_reserved, trial->peak_total),
               trial->retries ? phrase(", after %u cache flush%s", trial->retries,
                                       trial->retries > 1 ? "es" : "")
                              : ""));
    if (trial->peak_low != trial->peak_high)
        row(screen, "",
            phrase("the reserved peak may be from %s to %s", phrase_bytes(trial->peak_low),
                   phrase_bytes(trial->peak_high)));
    if (!trial->fits && trial->stop.early)
        row(screen, "Stops",
            phrase("after %s, on %s%s", phrase_duration(trial->stop.time_us),
                   request(whatif, trial->stop.bytes, trial->stop.site),
                   trial->stop.outside ? " taken straight from the driver" : ""));
    if (!whatif->smallest_card)
        return;
    bool is_rough = trial->error_above || (whatif->setup.has_feed && !whatif->match.exact);
    /* Rounded to the nearest, the figure could name a card that is too small. */
    row(screen, "Smallest card",
        phrase("%s%" PRIu64 " MiB gets this far%s", is_rough ? "about " : "",
               whatif->smallest_card >> 20,
               whatif->setup.has_feed ? phrase("; with any settings, none under %s",
                                               phrase_bytes(whatif->match.least_card))
                                      : ""));
}

static void put_trust(struct screen *screen, const struct whatif *whatif) {
    const struct allocator_match *match = &whatif->match;
    const char *requests = phrase_count(match->requests, "request");
    if (match->exact)
        row(screen, "Model",
            phrase("exact: under the recorded settings it matches PyTorch over %s", requests));
    else if (whatif->setup.has_feed)
        row(screen, "Model",
            phrase("not exact: under the recorded settings it matches PyTorch after %" PRIu64
                   " of %s, and is off by up to %s",
                   match->matched, requests,
                   phrase_bytes(MAX(match->most_under, match->most_over))));
    if (phrase_simulated(whatif->setup.process))
        row(screen, "Note", phrase_simulated(whatif->setup.process));
    for (unsigned doubts = whatif->trial.doubts; doubts; doubts &= doubts - 1)
        row(screen, "Note", allocator_doubt_text(doubts));
    if (whatif->trial.settings.expandable && !whatif->setup.settings.expandable &&
        catalog_fact(whatif->setup.process->catalog, "wsl"))
        row(screen, "Note", WSL_EXPANDABLE_WARNING);
    if (whatif->setup.failure && whatif->trial.fits) {
        screen_end_line(screen);
        screen_line(
            screen, PLAIN,
            "  The replay ends at the failure. What the job asks for next may still not fit.");
    }
}

char *whatif_text(const struct whatif *whatif, bool colour) {
    STRINGS_SCOPE;
    const struct allocator_trial *trial = &whatif->trial;
    struct screen screen = {.text = g_string_new(NULL), .colour = colour};
    screen_line(&screen, trial->certain && trial->fits ? STRONG : ALARM, "oomtrace: %s%s",
                trial->certain ? "" : "cannot tell; in the model, ", answer(whatif));
    screen_end_line(&screen);
    put_recorded(&screen, whatif);
    put_trial(&screen, whatif);
    put_trust(&screen, whatif);
    return g_string_free(screen.text, false);
}
