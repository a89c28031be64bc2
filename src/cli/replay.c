#include "cli/live.h"
#include "cli/replay_options.h"
#include "cli/terminal.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char *default_path(void) {
    const char *setting = g_getenv("OOMTRACE_DIR");
    if (setting && g_str_has_prefix(setting, "~/"))
        return g_build_filename(g_get_home_dir(), setting + 2, NULL);
    return g_strdup(setting && *setting ? setting : "oomtrace-out");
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
    g_autofree char *report = (options.json ? report_json : report_text)(scene, options.report);
    scene_free(scene);
    return write_report(report, options.output);
}

int main(int count, char **arguments) {
    /* Or libdw would ask the network for debug files while a failing job waits. */
    g_unsetenv("DEBUGINFOD_URLS");
    if (count == 3 && strcmp(arguments[1], "--live-announce") == 0)
        return live_report(arguments[2], true);
    if (count == 3 && strcmp(arguments[1], "--live-refresh") == 0)
        return live_report(arguments[2], false);

    struct replay_options options = replay_options_parse(count, arguments);
    g_autofree char *path = options.path ? g_strdup(options.path) : default_path();
    g_autoptr(GError) error = NULL;
    struct run *run = run_load(path, &error);
    if (!run) {
        say("oomtrace-replay: %s%s", error->message,
            options.path || g_file_test(path, G_FILE_TEST_EXISTS)
                ? ""
                : ". Name a trace or a run's folder, or record one with LD_PRELOAD=liboomtrace.so");
        return EXIT_FAILURE;
    }
    int status = report_on(run, options);
    run_free(run);
    return status;
}
