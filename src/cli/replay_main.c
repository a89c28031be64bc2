#include "cli/live.h"
#include "cli/replay_options.h"
#include "cli/save_symbols.h"
#include "cli/terminal.h"
#include "trace/settings.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char *default_path(void) {
    static char path[PATH_MAX];
    settings_runs_folder(path, ".");
    return g_str_has_prefix(path, "./") ? path + 2 : path;
}

static int write_report(const char *report, const char *output) {
    if (output && g_str_has_suffix(output, TRACE_SUFFIX)) {
        say("oomtrace-replay: -o names the report to write, and %s looks like a trace", output);
        return EXIT_USAGE;
    }
    FILE *file = output ? fopen(output, "w") : stdout;
    if (file) {
        bool written = fputs(report, file) != EOF;
        if (fclose(file) == 0 && written)
            return EXIT_SUCCESS;
    }
    say("oomtrace-replay: cannot write %s: %s", output ?: "the report", g_strerror(errno));
    return EXIT_FAILURE;
}

static int report_on(const struct run *run, struct replay_options options) {
    if (options.failure_number > run->failures->len) {
        say("oomtrace-replay: there is no failure %u: this run has %u", options.failure_number,
            run->failures->len);
        return EXIT_USAGE;
    }
    struct scene *scene =
        scene_new(run, options.moment,
                  options.failure_number ? run->failures->pdata[options.failure_number - 1]
                                         : run_main_failure(run));
    options.report.colour = !options.output && wants_colour(STDOUT_FILENO);
    g_autofree char *report = (options.html   ? report_html
                               : options.json ? report_json
                                              : report_text)(scene, options.report);
    scene_free(scene);
    return write_report(report, options.output);
}

int main(int count, char **arguments) {
    /* Or libdw would ask the network for debug files while a failing job waits. */
    g_unsetenv("DEBUGINFOD_URLS");
    if (count == 3 && g_str_has_prefix(arguments[1], "--live-"))
        return live_task(arguments[1] + strlen("--live-"), arguments[2]);

    struct replay_options options = replay_options_parse(count, arguments);
    g_autoptr(GError) error = NULL;
    struct run *run = options.path_count ? run_load_all(options.paths, options.path_count, &error)
                                         : run_load(default_path(), &error);
    if (!run) {
        say("oomtrace-replay: %s%s", error->message,
            options.path_count || g_file_test(default_path(), G_FILE_TEST_EXISTS)
                ? ""
                : ". Name a trace or a run's folder, or record one with LD_PRELOAD=liboomtrace.so");
        return EXIT_FAILURE;
    }
    int status = report_on(run, options);
    save_symbols_on_replay(run);
    run_free(run);
    return status;
}
