#include "load/excerpt.h"

#include "base/folder.h"
#include "base/parallel.h"
#include "base/sort.h"

#include <string.h>

enum {
    COST_OF_A_TRACE = 128 << 10, /* however short */
    /* What one thread reads and replays in about a fifth of a second. */
    BYTES_FOR_A_THREAD = 32 << 20,
    /* Those on the subject's card may be the very cause, so they are worth a longer wait. */
    SHARERS_FACTOR = 3,
    MOST_TROUBLED = 3,
    EARLY_BYTES = 64 << 10, /* most processes have named their cards by then */
    SEARCH_LIMIT_US = 700 * 1000,
};

/* Why a sibling is of interest, the best reason first. */
enum tie { FIRST_IN_TROUBLE, ON_THE_CARD, IN_TROUBLE, ON_THE_MACHINE, UNRELATED };

struct sibling {
    const struct glance *glance;
    enum nearness nearness;
    bool is_unsearched; /* there was no time to find out which cards it has */
    enum tie tie;
};

struct survey {
    const struct process *subject;
    const struct refusal *failure; /* its last, or NULL */
    uint64_t from_us, until_us;    /* a sibling is of that time if it lived between these */
    int64_t search_deadline_us;
    GArray *siblings;
};

static uint64_t cost_of(const struct glance *glance) {
    return COST_OF_A_TRACE + MIN(glance->header.length, (uint64_t)G_MAXUINT32 << 8);
}

uint64_t cost_of_reading(const GPtrArray *glances, const struct process *known) {
    uint64_t cost = 0;
    FOR_EACH(const struct glance, glance, glances)
        cost += glance_is_of(glance, known) ? 0 : cost_of(glance);
    return cost;
}

bool run_is_large(const char *folder, const struct process *known) {
    g_autoptr(GPtrArray) paths = folder_entries(folder, TRACE_SUFFIX, NULL);
    uint64_t cost = 0;
    for (guint i = 0; i < paths->len && cost <= SMALL_RUN_BYTES; i++) {
        struct glance *glance = glance_at(paths->pdata[i]);
        cost += glance_is_of(glance, known) ? 0 : cost_of(glance);
        glance_free(glance);
    }
    return cost > SMALL_RUN_BYTES;
}

/* Each container has a host name of its own, but the boot ID is the kernel's. */
static bool is_on_machine_of(const struct glance *glance, const struct process *subject) {
    const char *identity = catalog_fact(subject->catalog, "identity");
    return g_strcmp0(glance->host, catalog_fact(subject->catalog, "host")) == 0 ||
           (identity && glance->identity &&
            strncmp(glance->identity, identity, strcspn(identity, "/") + 1) == 0);
}

static void find_nearness(size_t index, void *context) {
    const struct survey *survey = context;
    struct sibling *sibling = &g_array_index(survey->siblings, struct sibling, index);
    const struct glance *glance = sibling->glance;
    const struct refusal *failure = survey->failure;
    const struct card *card = failure && failure->memory != MEMORY_PINNED
                                  ? catalog_card(survey->subject->catalog, failure->origin.device)
                                  : NULL;
    sibling->nearness = NEAR_MAYBE_ON_CARD;
    if (!is_on_machine_of(glance, survey->subject) ||
        glance_ended_at_us(glance) < survey->from_us ||
        glance->header.start_realtime_ns / 1000 > survey->until_us) {
        sibling->nearness = NEAR_NOT_AT_ALL;
    } else if (card && !glance_has_card(glance, card, EARLY_BYTES)) {
        sibling->is_unsearched = g_get_monotonic_time() > survey->search_deadline_us;
        if (!sibling->is_unsearched && !glance_has_card(glance, card, SIZE_MAX))
            sibling->nearness = NEAR_ON_OTHER_CARD;
    }
}

/* Where no mark was left, a bad ending is the next best sign. UINT64_MAX if there is none, or if it
 * is an earlier attempt's. */
static uint64_t trouble_at_us(const struct survey *survey, const struct glance *glance) {
    uint64_t ended_us = glance_ended_at_us(glance);
    if (ended_us < process_wall_us(survey->subject, 0))
        return UINT64_MAX;
    return glance->trouble.wall_us ?: trace_ended_badly(&glance->header) ? ended_us : UINT64_MAX;
}

/* Trouble from long before is more likely a failure that the program got past. */
static int by_trouble(const void *left, const void *right, void *context) {
    const struct survey *survey = context;
    uint64_t a = trouble_at_us(survey, ((const struct sibling *)left)->glance);
    uint64_t b = trouble_at_us(survey, ((const struct sibling *)right)->glance);
    uint64_t recent_us = bytes_less(survey->until_us, TRACE_BLAME_WINDOW_US);
    return ascending(a == UINT64_MAX, b == UINT64_MAX)
               ?: ascending(a < recent_us, b < recent_us) ?: ascending(a, b);
}

/* Of those with no ending, many may be earlier attempts that were killed. */
static int by_liveliness(const void *left, const void *right) {
    const struct glance *a = ((const struct sibling *)left)->glance;
    const struct glance *b = ((const struct sibling *)right)->glance;
    return descending(a->is_alive, b->is_alive) ?: descending(a->written_us, b->written_us);
}

static int by_tie(const void *left, const void *right) {
    return ascending(((const struct sibling *)left)->tie, ((const struct sibling *)right)->tie);
}

static void rank_siblings(struct survey *survey) {
    GArray *siblings = survey->siblings;
    g_array_sort(siblings, by_liveliness);
    parallel_for(siblings->len, find_nearness, survey);
    g_array_sort_with_data(siblings, by_trouble, survey);
    FOR_EACH(struct sibling, sibling, siblings) {
        bool is_troubled =
            sibling_index < MOST_TROUBLED && trouble_at_us(survey, sibling->glance) != UINT64_MAX;
        bool is_on_card = sibling->nearness == NEAR_MAYBE_ON_CARD && !sibling->is_unsearched;
        sibling->tie = is_troubled && sibling_index == 0      ? FIRST_IN_TROUBLE
                       : is_on_card                           ? ON_THE_CARD
                       : is_troubled                          ? IN_TROUBLE
                       : sibling->nearness != NEAR_NOT_AT_ALL ? ON_THE_MACHINE
                                                              : UNRELATED;
    }
    g_array_sort(siblings, by_tie);
}

static const struct refusal *last_failure_of(const struct process *process) {
    const struct refusal *last = NULL;
    FOR_EACH(const struct refusal, refusal, process->refusals)
        last = refusal_is_failure(refusal) ? refusal : last;
    return last;
}

static struct survey survey_of(const struct process *subject, const GPtrArray *glances) {
    const struct refusal *failure = last_failure_of(subject);
    struct survey survey = {
        .subject = subject,
        .failure = failure,
        .from_us = process_wall_us(subject, failure ? failure->time_us : 0),
        .until_us = process_wall_us(
            subject, failure ? failure->time_us : MAX(subject->last_us, subject->header.ended_us)),
        .search_deadline_us = g_get_monotonic_time() + SEARCH_LIMIT_US,
        .siblings = g_array_new(false, false, sizeof(struct sibling))};
    FOR_EACH(const struct glance, glance, glances)
        if (!glance_is_of(glance, subject))
            g_array_append_vals(survey.siblings, &(struct sibling){.glance = glance}, 1);
    return survey;
}

/* Only all of a host's processes together can show which of them the kernel killed. */
static bool is_indispensable(const struct survey *survey, const struct sibling *sibling) {
    return !sibling->glance->is_readable || sibling->tie == FIRST_IN_TROUBLE ||
           (survey->subject->header.oom_kills_after && sibling->glance->header.oom_kills_after &&
            !survey->failure && sibling->tie == ON_THE_CARD);
}

static uint64_t budget_for(enum tie tie) {
    uint64_t budget = (uint64_t)BYTES_FOR_A_THREAD * parallel_width();
    return tie == UNRELATED ? 0 : tie == ON_THE_CARD ? SHARERS_FACTOR * budget : budget;
}

struct run *excerpt_around(struct process *subject, const GPtrArray *glances,
                           uint64_t whole_up_to) {
    struct survey survey = survey_of(subject, glances);
    bool is_whole = cost_of_reading(glances, subject) <= whole_up_to;
    if (!is_whole)
        rank_siblings(&survey);
    g_autoptr(GPtrArray) chosen = g_ptr_array_new();
    GArray *left_out = left_out_new();
    uint64_t spent = 0;
    bool has_sharer = false;
    FOR_EACH(const struct sibling, sibling, survey.siblings) {
        bool is_first_sharer = sibling->tie == ON_THE_CARD && !has_sharer;
        has_sharer |= is_first_sharer;
        if (is_whole || is_first_sharer || is_indispensable(&survey, sibling) ||
            spent + cost_of(sibling->glance) <= budget_for(sibling->tie)) {
            spent += cost_of(sibling->glance);
            g_ptr_array_add(chosen, sibling->glance->path);
        } else {
            left_out_add_passed_over(left_out, sibling->glance, sibling->nearness);
        }
    }
    g_array_unref(survey.siblings);
    return run_load_around(subject, chosen, left_out);
}

struct run *excerpt_for_main_failure(const struct run *excerpt, const struct process *subject,
                                     const GPtrArray *glances) {
    const struct refusal *failure = run_main_failure(excerpt);
    if (!failure || failure->process == subject || !left_out_count_passed_over(excerpt->left_out))
        return NULL;
    return excerpt_around(failure->process, glances, 0);
}
