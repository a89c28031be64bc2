#include "fit/trial.h"

#include "base/phrase.h"
#include "fit/environment.h"
#include "fit/settings.h"

#include <errno.h>

static bool run_in(const struct trial_folder *folder, const struct job *job,
                   const struct observer *observer, struct evidence *evidence, GError **error) {
    evidence->notes = notes_create(folder->notes);
    if (!evidence->notes) {
        g_set_error(error, G_FILE_ERROR, g_file_error_from_errno(errno), "cannot write %s: %s",
                    folder->notes, g_strerror(errno));
        return false;
    }
    g_auto(GStrv) command = command_with(job);
    g_auto(GStrv) environment = trial_environment(job, folder, error);
    struct sandbox_request request = {.command = command,
                                      .environment = environment,
                                      .kept_folder = folder->recorded,
                                      .output_fd = job->output_fd,
                                      .error_fd = job->error_fd,
                                      .allow_network = job->allow_network,
                                      .no_protection = job->no_protection};
    struct sandbox *sandbox = environment ? sandbox_start(&request, error) : NULL;
    if (!sandbox)
        return false;
    evidence->end = watch_trial(job, sandbox, evidence->notes, folder->recorded, observer);
    if (evidence->end != END_OF_PROGRAM)
        sandbox_stop(sandbox);
    evidence->outcome = sandbox_finish(sandbox);
    /* What it wrote between the last look and its stop may be a doubt. */
    notes_catch_up(evidence->notes);
    return true;
}

struct trial *trial_run(const struct job *job, const struct observer *observer, GError **error) {
    struct trial_folder folder;
    if (!trial_folder_make(&folder, error))
        return NULL;
    struct trial *trial = g_new0(struct trial, 1);
    int64_t start_us = g_get_monotonic_time();
    bool has_run = run_in(&folder, job, observer, &trial->evidence, error);
    trial->length_us = g_get_monotonic_time() - start_us;
    trial->folder = trial_folder_finish(&folder);
    if (!has_run) {
        trial_free(trial);
        return NULL;
    }
    trial->evidence.run = trial->folder ? run_load(trial->folder, NULL) : NULL;
    trial->judgement = judge(job, &trial->evidence);
    return trial;
}

void trial_free(struct trial *trial) {
    g_clear_pointer(&trial->evidence.notes, notes_free);
    g_clear_pointer(&trial->evidence.run, run_free);
    g_clear_pointer(&trial->evidence.outcome.remarks, g_ptr_array_unref);
    g_clear_pointer(&trial->judgement.doubts, g_array_unref);
    g_free(trial);
}
