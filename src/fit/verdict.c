#include "fit/verdict.h"

#include "base/numbers.h"
#include "fit/doubts.h"
#include "fit/settings.h"
#include "words/phrases.h"

#include <string.h>
#include <sys/wait.h>

const char *verdict_name(enum verdict verdict) {
    static const char *const names[] = {"fits", "does-not-fit", "cannot-tell"};
    return names[verdict];
}

static bool has_crashed(const struct evidence *evidence) {
    return evidence->end == END_OF_PROGRAM && evidence->outcome.wait_status != 0;
}

static const char *how_it_ended(const struct job *job, const struct evidence *evidence) {
    int status = evidence->outcome.wait_status;
    switch (evidence->end) {
    case END_SETTLED:
        return "It was stopped once its peak had settled.";
    case END_PAST_CARD:
        return "It was stopped some time after it had outgrown the card.";
    case END_OF_TIME:
        return phrase("It was stopped after %s; --time gives it longer.",
                      phrase_duration((uint64_t)job->time_limit_us));
    case END_REFUSED:
        return evidence->notes->wrong_setting ?: evidence->notes->unsupported;
    case END_INTERRUPTED:
        return "It was interrupted.";
    default:
        if (WIFSIGNALED(status))
            return phrase("The program was ended by signal %d (%s).", WTERMSIG(status),
                          strsignal(WTERMSIG(status)));
        return status ? phrase("The program failed, with exit status %d.", WEXITSTATUS(status))
                      : "The program ran to its end.";
    }
}

static const struct refusal *fatal_failure(const struct evidence *evidence) {
    const struct refusal *failure = evidence->run ? run_main_failure(evidence->run) : NULL;
    return failure && !failure->survived && has_crashed(evidence) ? failure : NULL;
}

/* A slip in a name must not pass for a cure that was tried. */
static const char *ignored_setting(const struct job *job, const struct notes *notes) {
    FOR_EACH(const struct assignment, setting, job->settings) {
        if (uptake_of(job, notes, setting->name) != SETTING_IGNORED)
            continue;
        const char *suggestion = g_hash_table_lookup(notes->suggestions, setting->name);
        return phrase("Nothing took the setting %s: the command has no {%s}, and the program read "
                      "no variable or field of TrainingArguments by that name.%s",
                      setting->name, setting->name,
                      suggestion ? phrase(" Did you mean %s?", suggestion) : "");
    }
    return NULL;
}

static const char *hint_at_more_cards(const struct job *job, const struct run *run) {
    for (guint i = 0; run && i < run->processes->len; i++) {
        const struct process *process = run->processes->pdata[i];
        const char *rank = catalog_fact(process->catalog, "LOCAL_RANK") ?: "";
        if (g_ascii_strtoull(rank, NULL, 10) >= job->gpu_count)
            return phrase(" It has more ranks than the %s that --gpus gave it.",
                          phrase_count(job->gpu_count, "card"));
    }
    return "";
}

static bool is_any_grave(const GArray *doubts) {
    FOR_EACH(const struct doubt, doubt, doubts)
        if (doubt->is_grave)
            return true;
    return false;
}

struct judgement judge(const struct job *job, const struct evidence *evidence) {
    const struct refusal *failure = fatal_failure(evidence);
    bool has_finished =
        evidence->end == END_SETTLED || (evidence->end == END_OF_PROGRAM && !has_crashed(evidence));
    struct judgement judgement = {
        .verdict = CANNOT_TELL,
        .need = evidence->run ? need_of(evidence->run, &job->gpu, failure) : (struct need){0},
        .is_whole = has_finished,
        .failed_on_host = failure && failure->memory == MEMORY_PINNED,
        .how_it_ended = failure ? "The program ran out of memory." : how_it_ended(job, evidence)};
    const struct need *need = &judgement.need;
    judgement.doubts =
        doubts_about(job, evidence->end, evidence->notes, evidence->run, need, failure);

    /* What went wrong after the card was outgrown would never have been reached on a real one. */
    bool is_too_large = failure || (need->bytes && !need->fits && !need->uncertainty);
    const char *wrong_setting = evidence->notes->wrong_setting
                                    ?: has_finished || failure
                                       ? ignored_setting(job, evidence->notes)
                                       : NULL;
    if (wrong_setting) {
        judgement.error = wrong_setting;
        judgement.is_usage_error = true;
    } else if (is_too_large) {
        judgement.verdict = DOES_NOT_FIT;
    } else if (evidence->end == END_REFUSED) {
        judgement.error = judgement.how_it_ended;
    } else if (has_crashed(evidence)) {
        judgement.error =
            phrase("%s%s", judgement.how_it_ended, hint_at_more_cards(job, evidence->run));
    } else if (has_finished && need->fits && !is_any_grave(judgement.doubts)) {
        judgement.verdict = FITS;
    }
    return judgement;
}
