/* oomtrace-run: preloads the recorder, and reports once the command is over, however it ended. */
#include "cli/options.h"
#include "cli/run/aftermath.h"
#include "cli/run/check.h"
#include "cli/run/command.h"
#include "cli/run/preload.h"
#include "cli/terminal.h"
#include "system/settings.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char help[] =
    "Usage: oomtrace-run [--] COMMAND [ARGUMENT]...\n"
    "       oomtrace-run --check [-- PYTHON]\n"
    "       oomtrace-run --print-preload\n"
    "Runs COMMAND under oomtrace, and gives one report for all its processes, even after a kill.\n"
    "\n"
    "  --check          try each part of oomtrace here, with PYTHON or the Python on PATH\n"
    "  --print-preload  print the library's path, for LD_PRELOAD\n"
    "  -h, --help       show this help\n"
    "  --version        show the version\n"
    "\n"
    "Examples:\n"
    "  oomtrace-run -- torchrun --nproc_per_node 8 train.py\n"
    "  OOMTRACE_RUN=batch3 oomtrace-run -- python train.py  # a named run, for oomtrace-replay "
    "diff\n"
    "\n"
    "Signals and the exit status pass through. The status is 2 for wrong usage, 125 if the "
    "library\n"
    "is missing, and 126 or 127 if COMMAND cannot be run or found. That of --check is 1 if a\n"
    "part failed.\n";

/* The check would start it, hide its output, and kill it minutes later. */
static void refuse_to_check_a_job(char **words) {
    /* A script or a module may only be the way to a Python, as in `python -m uv run python`. */
    if (!*words ||
        g_regex_match_simple("(^|/)python[0-9.]*t?$", words[g_strv_length(words) - 1], 0, 0))
        return;
    for (char **word = words; *word; word++)
        if (g_str_has_suffix(*word, ".py") ||
            (word > words && strcmp(*word, "-m") == 0 && strstr(word[-1], "python")))
            usage_error("--check takes only a Python, as in: oomtrace-run --check -- python3. To "
                        "run your program, leave out --check");
}

/* Returns the command, or else does what the options ask and exits. */
static char **parse_arguments(int count, char **arguments) {
    static const struct option known[] = {HELP_OPTIONS,
                                          {"check", no_argument, NULL, 'c'},
                                          {"print-preload", no_argument, NULL, 'p'},
                                          {0}};
    static const struct syntax syntax = {"oomtrace-run", help, "+", known};
    g_set_prgname("oomtrace-run");
    bool checks = false, prints = false;
    for (int letter = 0; (letter = option_next(count, arguments, &syntax)) != -1;)
        *(letter == 'c' ? &checks : &prints) = true;
    if (prints && (checks || optind < count))
        usage_error("--print-preload takes nothing else");
    if (checks)
        refuse_to_check_a_job(arguments + optind);
    if (prints || checks)
        exit(prints ? preload_print() : check_installation(arguments + optind));
    if (optind == count)
        usage_error("name a command to run, as in: oomtrace-run -- python main.py");
    return arguments + optind;
}

/* Returns the run's folder, which exists only once a process uses CUDA. */
static char *choose_folder(void) {
    char runs[PATH_MAX], dated[NAME_MAX], given[NAME_MAX];
    g_autofree char *here = g_get_current_dir();
    const char *problem = settings_runs_folder_problem();
    if (problem)
        say("oomtrace: ignoring OOMTRACE_DIR=%s: %s", setting("OOMTRACE_DIR"), problem);
    bool fits = settings_runs_folder(runs, here);
    settings_dated_run_name(dated, time(NULL), getpid());
    if (fits) /* or else the library says so */
        g_setenv("OOMTRACE_DIR", runs, true);
    g_setenv(LAUNCH_VARIABLE, dated, true);
    return g_build_filename(runs, settings_given_run_name(given) ? given : dated, NULL);
}

int main(int count, char **arguments) {
    char **command = parse_arguments(count, arguments);
    preload_set();
    allow_for_asan(command[0]);
    g_autofree char *folder = choose_folder();
    uint64_t start_us = (uint64_t)g_get_real_time();
    pid_t pid = 0;
    int wait_status = command_run(command, &pid);

    g_unsetenv("DEBUGINFOD_URLS");
    see_to_aftermath(&(struct launch){folder, start_us, pid, wait_status});
    command_end_alike(wait_status);
}
