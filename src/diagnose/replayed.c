#include "diagnose/replayed.h"

#include "diagnose/phrases.h"

enum { TRIED_MAX_SPLIT = 128 << 20 };

const struct replayed *replayed_at(const struct scene *scene) {
    const struct refusal *failure = scene->failure;
    struct replayed *replayed = g_dataset_get_data(scene, "replayed");
    if (replayed || scene->kind != AT_FAILURE || !failure->from_pool || !failure->driver_refusals ||
        failure->memory != MEMORY_DEVICE)
        return replayed;
    replayed = g_new(struct replayed, 1);
    replayed->subject = allocator_case_of(failure->process, failure->origin.device, failure);
    struct allocator_trial trials[] = {allocator_trial_of(&replayed->subject),
                                       allocator_trial_of(&replayed->subject)};
    trials[0].settings.expandable = true;
    trials[1].settings.max_split = TRIED_MAX_SPLIT;
    /* The second is only ever advised for memory that lies idle. */
    bool is_idle = scene->lead && scene->lead->ledger.stranded > failure->bytes / 2;
    replayed->match = allocator_replay(&replayed->subject, trials, 1 + is_idle);
    replayed->expandable = trials[0];
    replayed->unsplit = trials[1];
    g_dataset_set_data_full(scene, "replayed", replayed, g_free);
    return replayed;
}

void dismiss_allocator_settings(const struct scene *scene, struct finding *finding,
                                const char *even_so) {
    const struct replayed *replayed = replayed_at(scene);
    if (!replayed || replayed->subject.settings.expandable ||
        (replayed->expandable.doubts & DOUBTS_UNBOUNDED))
        return;
    const struct allocator_trial *trial = &replayed->expandable;
    const char *about = trial->certain ? "" : "roughly ";
    if (replay_says_fits(trial))
        finding_add(finding->will_not_help,
                    phrase("expandable_segments alone: replayed, this request fits with %s%s to "
                           "spare, but %s.",
                           about, phrase_bytes(trial->margin), even_so));
    else if (!trial->fits)
        finding_add(finding->will_not_help,
                    phrase("expandable_segments: replayed with it, %s still lacks %s%s.",
                           trial->stop.early ? "an earlier request" : "this request", about,
                           phrase_bytes(trial->shortfall)));
}
