#include "fit/answer.h"

#include "base/phrase.h"
#include "fit/search.h"

static struct trial *try_value(const struct answer *answer, const char *value,
                               const struct observer *observer, GError **error) {
    struct job job = *answer->job;
    g_autoptr(GArray) settings = job.settings = g_array_copy(job.settings);
    struct assignment assignment = {answer->candidates->name, value};
    g_array_append_val(settings, assignment);
    observer->show_progress(
        phrase("trial %u, with %s=%s", answer->trials->len + 1, assignment.name, value));
    struct trial *trial = trial_run(&job, observer, error);
    if (trial)
        trial->value = value;
    return trial;
}

/* A need that is only a floor below the card's size would bend the search's line. */
static struct probe probe_of(const struct trial *trial, uint64_t index) {
    const struct judgement *judgement = &trial->judgement;
    bool has_figure = judgement->is_whole || judgement->verdict == DOES_NOT_FIT;
    return (struct probe){index, has_figure ? judgement->need.bytes : 0,
                          judgement->verdict == FITS};
}

static bool is_better(const struct trial *trial, const struct trial *chosen) {
    const struct judgement *new = &trial->judgement, *old = &chosen->judgement;
    /* Whichever way the search goes, a later trial that fits has a larger value. */
    if (new->is_usage_error || new->verdict == FITS || old->verdict == FITS)
        return new->is_usage_error || new->verdict == FITS;
    return new->verdict == old->verdict ? !new->error &&new->need.bytes < old->need.bytes
                                        : new->verdict == CANNOT_TELL;
}

/* Batch norm, for one, refuses a batch of 1. */
static bool broke_on_the_card(const struct trial *trial) {
    const struct judgement *judgement = &trial->judgement;
    return judgement->error && !judgement->is_usage_error && judgement->need.bytes &&
           trial->evidence.end == END_OF_PROGRAM;
}

static void drop_first(struct candidates *candidates) {
    if (candidates->listed)
        g_ptr_array_remove_index(candidates->listed, 0);
    candidates->first++;
    candidates->count--;
}

static bool search(struct answer *answer, const struct observer *observer, GError **error) {
    g_autoptr(GArray) probes = g_array_new(false, false, sizeof(struct probe));
    for (uint64_t index = 0;
         next_candidate(answer->candidates, probes, answer->job->gpu.capacity, &index);) {
        struct trial *trial =
            try_value(answer, candidate_text(answer->candidates, index), observer, error);
        if (!trial)
            return false;
        g_ptr_array_add(answer->trials, trial);
        if (answer->trials->len == 1 && answer->candidates->are_numbers &&
            answer->candidates->count > 1 && broke_on_the_card(trial)) {
            drop_first(answer->candidates);
            continue;
        }
        struct probe probe = probe_of(trial, index);
        g_array_append_val(probes, probe);
        if (!answer->chosen || is_better(trial, answer->chosen))
            answer->chosen = trial;
        if (!probe.fits)
            answer->open_above = trial->judgement.verdict == CANNOT_TELL ? trial : NULL;
        if (trial->judgement.is_usage_error || *observer->is_interrupted)
            break;
    }
    return true;
}

bool answer_find(struct answer *answer, const struct observer *observer, GError **error) {
    answer->trials = g_ptr_array_new_with_free_func((GDestroyNotify)trial_free);
    if (answer->candidates->name)
        return search(answer, observer, error);
    struct trial *trial = trial_run(answer->job, observer, error);
    if (trial)
        g_ptr_array_add(answer->trials, trial);
    answer->chosen = trial;
    return trial;
}

void answer_clear(struct answer *answer) { g_clear_pointer(&answer->trials, g_ptr_array_unref); }
