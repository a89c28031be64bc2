#include "fit/search.h"

#include "base/for_each.h"
#include "base/phrase.h"

#include <math.h>

enum {
    OPENING_TRIALS = 2,
    /* The second trial is this far into the values: enough for a slope, and still a cheap run. */
    SECOND_TRIAL_SHARE = 8,
    /* After these, every other trial halves what is left, in case memory is far from linear. */
    TRIALS_BY_LINE_ALONE = 6,
    /* Needs move in steps of whole segments, so two that are closer than this give no slope. */
    LEAST_RISE_SHARE = 50,
};

const char *candidate_text(const struct candidates *candidates, uint64_t index) {
    return candidates->listed ? intern(candidates->listed->pdata[index])
                              : phrase("%" PRIu64, candidates->first + index);
}

static double number_at(const struct candidates *candidates, uint64_t index) {
    return candidates->listed ? g_ascii_strtod(candidates->listed->pdata[index], NULL)
                              : (double)(candidates->first + index);
}

/* The indices that are still open: above all that fit, and below all that do not. */
struct bracket {
    uint64_t low, end;
};

static struct bracket bracket_of(const struct candidates *candidates, const GArray *probes) {
    struct bracket open = {0, candidates->count};
    FOR_EACH(const struct probe, probe, probes)
        if (probe->fits)
            open.low = MAX(open.low, probe->index + 1);
        else
            open.end = MIN(open.end, probe->index);
    return open;
}

static double distance(const struct probe *probe, uint64_t capacity) {
    return ABS((double)probe->needs - (double)capacity);
}

static const struct probe *nearest_to(const GArray *probes, uint64_t capacity) {
    const struct probe *nearest = NULL;
    FOR_EACH(const struct probe, probe, probes)
        if (probe->needs && (!nearest || distance(probe, capacity) <= distance(nearest, capacity)))
            nearest = probe;
    return nearest;
}

/* The trial nearest to the anchor. The first two come last: at small values the peak is often the
 * optimizer's, which the value does not move. */
static const struct probe *partner_of(const GArray *probes, const struct probe *anchor) {
    const struct probe *partner = NULL;
    for (guint i = probes->len; i-- > 0 && !(partner && i < OPENING_TRIALS);) {
        const struct probe *probe = &g_array_index(probes, struct probe, i);
        double rise = distance(probe, anchor->needs);
        if (probe->needs && rise * LEAST_RISE_SHARE >= (double)anchor->needs &&
            (!partner || rise < distance(partner, anchor->needs)))
            partner = probe;
    }
    return partner;
}

/* Where a line through two trials meets the capacity; infinity if they show no rise. */
static double predicted_limit(const struct candidates *candidates, const GArray *probes,
                              uint64_t capacity) {
    const struct probe *anchor = nearest_to(probes, capacity);
    const struct probe *partner = anchor ? partner_of(probes, anchor) : NULL;
    if (!partner)
        return INFINITY;
    double at = number_at(candidates, anchor->index);
    double slope = ((double)partner->needs - (double)anchor->needs) /
                   (number_at(candidates, partner->index) - at);
    return slope > 0 ? at + ((double)capacity - (double)anchor->needs) / slope : INFINITY;
}

/* The last open index whose number is within the limit, or else the first. */
static uint64_t last_within(const struct candidates *candidates, struct bracket open,
                            double limit) {
    while (open.end - open.low > 1) {
        uint64_t middle = open.low + (open.end - open.low) / 2;
        *(number_at(candidates, middle) <= limit ? &open.low : &open.end) = middle;
    }
    return open.low;
}

/* It failed for another reason, or was stopped, so the line says nothing of where that begins. */
static bool has_unexplained_bound(const GArray *probes, struct bracket open, uint64_t capacity) {
    FOR_EACH(const struct probe, probe, probes)
        if (probe->index == open.end)
            return probe->needs <= capacity;
    return false;
}

bool next_candidate(const struct candidates *candidates, const GArray *probes, uint64_t capacity,
                    uint64_t *index) {
    *index = probes->len;
    if (!candidates->are_numbers || probes->len == 0)
        return *index < candidates->count;
    struct bracket open = bracket_of(candidates, probes);
    if (open.low >= open.end)
        return false;
    double limit = predicted_limit(candidates, probes, capacity);
    bool halves =
        (probes->len >= TRIALS_BY_LINE_ALONE && probes->len % 2) ||
        (has_unexplained_bound(probes, open, capacity) && limit >= number_at(candidates, open.end));
    if (probes->len < OPENING_TRIALS)
        *index = MAX(open.low, candidates->count / SECOND_TRIAL_SHARE);
    else if (halves)
        *index = open.low + (open.end - open.low) / 2;
    else
        *index = last_within(candidates, open, limit);
    return true;
}
