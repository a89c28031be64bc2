#include "cli/live.h"

#include "cli/terminal.h"
#include "diagnose/phrases.h"
#include "report/report.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The recorder hands over with every signal blocked. A closed stderr must not cost the files. */
static void reset_signals(void) {
    (void)signal(SIGPIPE, SIG_IGN);
    (void)signal(SIGXFSZ, SIG_IGN);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

static bool save(const char *folder, const char *name, char *content, GError **error) {
    g_autofree char *owned = content;
    g_autofree char *path = g_build_filename(folder, name, NULL);
    return g_file_set_contents(path, owned, -1, error);
}

static bool save_both(const char *folder, const struct scene *scene, GError **error) {
    struct report_options options = {.top = DEFAULT_TOP};
    return save(folder, "report.txt", report_text(scene, options), error) &&
           save(folder, "report.json", report_json(scene, options), error);
}

/* The files cover the whole run, as oomtrace-replay does. */
static bool save_reports(const char *folder, const struct scene *own, GError **error) {
    if (run_trace_count(folder) <= 1)
        return save_both(folder, own, error);
    struct run *run = run_load(folder, error);
    if (!run)
        return false;
    struct scene *scene = scene_new(run, (struct moment){AT_FAILURE, 0}, run_main_failure(run));
    bool saved = save_both(folder, scene, error);
    scene_free(scene);
    run_free(run);
    return saved;
}

static bool wants_full_report(void) {
    g_autofree char *setting = g_strstrip(g_strdup(g_getenv("OOMTRACE_REPORT") ?: ""));
    bool full = g_ascii_strcasecmp(setting, "full") == 0;
    if (*setting && !full)
        say("oomtrace: ignoring OOMTRACE_REPORT=%s: its only value is full", setting);
    return full;
}

static void print_report(const struct scene *scene) {
    g_autofree char *text =
        report_text(scene, (struct report_options){.top = DEFAULT_TOP,
                                                   .colour = wants_colour(STDERR_FILENO),
                                                   .first_screen_only = !wants_full_report()});
    /* One write keeps ranks from interleaving. The blank line ends any progress bar. */
    g_autofree char *block = g_strconcat("\n", text, "\n", NULL);
    (void)fwrite(block, 1, strlen(block), stderr);
}

int live_report(const char *trace, bool announce) {
    reset_signals();
    g_autoptr(GError) error = NULL;
    struct run *run = run_load(trace, &error);
    if (!run) {
        say("oomtrace: %s", error->message);
        return EXIT_FAILURE;
    }
    const struct refusal *failure = run_main_failure(run);
    if (failure) {
        struct scene *scene = scene_new(run, (struct moment){AT_FAILURE, 0}, failure);
        g_autofree char *folder = g_path_get_dirname(trace);
        if (announce)
            print_report(scene);
        if (!save_reports(folder, scene, &error))
            say("oomtrace: the report was not saved: %s", error->message);
        else if (announce)
            say("  Full report: %s/report.txt", folder);
        else
            say("oomtrace: this program caught %s. The latest: %s/report.txt",
                phrase_count(run->failures->len, "out-of-memory error"), folder);
        scene_free(scene);
    }
    run_free(run);
    return EXIT_SUCCESS;
}
