#include "cli/replay/replay_options.h"

#include "base/phrase.h"
#include "cli/progress.h"
#include "cli/replay/filter_options.h"
#include "cli/save_symbols.h"
#include "cli/terminal.h"
#include "system/settings.h"

#include <stdlib.h>

static void apply_failure_number(struct replay_options *options) {
    if (!options->failure_number)
        return;
    if (options->at.failure_number && options->at.failure_number != options->failure_number)
        usage_error("--at %s and --failure %u disagree", options->at.typed,
                    options->failure_number);
    options->at.failure_number = options->failure_number;
    if (options->at.landmark == AT_DEFAULT)
        options->at.landmark = AT_FAILURE;
}

int replay_option_next(int count, char **arguments, const struct syntax *syntax,
                       struct replay_options *options) {
    for (;;) {
        int letter = option_next(count, arguments, syntax);
        switch (letter) {
        case 'a':
            options->at = option_when("--at", optarg);
            break;
        case 'n':
            options->failure_number = option_count("--failure", optarg, 1);
            break;
        case 'r':
            option_ranks(&options->filter, optarg);
            break;
        case 'p':
            option_pids(&options->filter, optarg);
            break;
        case 'd':
            option_devices(&options->filter, optarg);
            break;
        case 'o':
            options->output = option_output(optarg);
            break;
        case -1:
            apply_failure_number(options);
            return letter;
        default:
            return letter;
        }
    }
}

static const char *default_path(void) {
    static char path[PATH_MAX];
    settings_runs_folder(path, ".");
    return g_str_has_prefix(path, "./") ? path + 2 : path;
}

static void show_reading(guint index, guint count) {
    progress_stage(count > 1 ? phrase("reading trace %u of %u", index + 1, count)
                             : "reading the trace");
}

GPtrArray *replay_paths(char **typed, int count) {
    GPtrArray *paths = g_ptr_array_new();
    for (int i = 0; i < MAX(count, 1); i++)
        g_ptr_array_add(paths, (void *)(count ? option_path(typed[i]) : default_path()));
    return paths;
}

struct run *replay_load(char **typed, int count, const struct filter *filter) {
    g_autoptr(GPtrArray) paths = replay_paths(typed, count);
    GError *error = NULL;
    progress_start();
    struct run *run = run_load_watched((const char *const *)paths->pdata, paths->len, filter,
                                       show_reading, &error);
    if (run)
        return filter ? filter_apply(filter, run) : run;
    say("oomtrace-replay: %s%s", error->message,
        count || g_file_test(paths->pdata[0], G_FILE_TEST_EXISTS)
            ? ""
            : ". Name a trace or a run's folder, or record one with LD_PRELOAD=liboomtrace.so");
    exit(EXIT_FAILURE);
}

void replay_finish(struct run *run) {
    save_symbols_on_replay(run);
    run_free(run);
}

struct scene *replay_scene(const struct run *run, struct when when, enum moment_kind otherwise) {
    struct scene *scene = scene_when(run, when);
    if (when.landmark != AT_DEFAULT || otherwise == AT_END || scene->kind != AT_END ||
        scene->killed)
        return scene;
    scene_free(scene);
    return scene_when(run, (struct when){.landmark = otherwise});
}
