/* oomtrace-run: preloads the recorder, and reports once the command is over, however it ended. */
#include "cli/home_copy.h"
#include "cli/options.h"
#include "cli/own_files.h"
#include "cli/run/check.h"
#include "cli/run/command.h"
#include "cli/run/preload.h"
#include "cli/run_files.h"
#include "cli/save_symbols.h"
#include "cli/terminal.h"
#include "system/settings.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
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

/* Under srun, each task's launcher shares the run with the others. */
static bool is_own(const struct process *process) {
    return process_is_on_this_host(process) &&
           g_strcmp0(catalog_fact(process->catalog, "launch"), setting(LAUNCH_VARIABLE)) == 0;
}

/* A shell turns its child's signal into 128 plus the number. Zero or less means no signal. */
static int fatal_signal(int wait_status) {
    return WIFSIGNALED(wait_status) ? WTERMSIG(wait_status) : WEXITSTATUS(wait_status) - 128;
}

/* A killed process cannot note its own ending. */
static void note_ending(const struct process *process, pid_t command, int wait_status) {
    struct trace_header header = process->header;
    if (header.ending != ENDING_NONE || process->running || !is_own(process))
        return;
    if (header.pid == (uint32_t)command) {
        header.ending = WIFEXITED(wait_status) ? ENDING_EXITED : ENDING_KILLED;
        header.exit_status =
            WIFEXITED(wait_status) ? WEXITSTATUS(wait_status) : WTERMSIG(wait_status);
        header.ended_us = (uint64_t)g_get_monotonic_time() - header.start_monotonic_ns / 1000;
    }
    if (fatal_signal(wait_status) <= 0 || fatal_signal(wait_status) == SIGKILL)
        header.oom_kills_after = (uint32_t)(host_memory_read().oom_kills + 1);
    int fd = open_regular_file(process->path, O_WRONLY);
    if (fd < 0)
        return;
    if (write(fd, &header, MIN(sizeof header, header.header_size)) < 0)
        say("oomtrace-run: cannot note the ending in %s", process->path);
    close(fd);
    copy_trace_home(process->path, true);
}

static struct run *load_since(const char *folder, uint64_t start_ns) {
    struct run *run = run_load(folder, NULL);
    if (run)
        run_keep_since(run, start_ns);
    if (run && run->processes->len == 0)
        g_clear_pointer(&run, run_free);
    return run;
}

static bool had_trouble(const struct process *process, int wait_status) {
    bool died_unasked = wait_status != 0 && !signal_asks_to_stop(fatal_signal(wait_status)) &&
                        process->header.ending != ENDING_EXITED && !process->running;
    return died_unasked || process_has_failed(process) || process->sticky.status ||
           (wait_status != 0 && process_settled_for_less(process));
}

static void report(const struct run *run, const char *folder, int wait_status, uint64_t start_ns) {
    bool is_due = false;
    FOR_EACH(const struct process, process, run->processes)
        is_due |= is_own(process) && had_trouble(process, wait_status);
    if (!is_due)
        return;
    struct diagnosis *diagnosis = diagnose_default(run);
    if (claim_screen(folder, (uint32_t)getpid(), start_ns / 1000))
        print_report(diagnosis, wants_full_report());
    if (save_reports(folder, diagnosis))
        say("  Full report: %s/report.txt", folder);
    diagnosis_free(diagnosis);
}

int main(int count, char **arguments) {
    char **command = parse_arguments(count, arguments);
    preload_set();
    allow_for_asan(command[0]);
    g_autofree char *folder = choose_folder();
    uint64_t start_ns = (uint64_t)g_get_real_time() * 1000;
    pid_t pid = 0;
    int wait_status = command_run(command, &pid);

    g_unsetenv("DEBUGINFOD_URLS");
    struct run *run = load_since(folder, start_ns);
    for (guint i = 0; run && i < run->processes->len; i++)
        note_ending(run->processes->pdata[i], pid, wait_status);
    g_clear_pointer(&run, run_free);
    run = load_since(folder, start_ns);
    if (run) {
        report(run, folder, wait_status, start_ns);
        save_symbols_of_host(run);
    }
    g_clear_pointer(&run, run_free);
    command_end_alike(wait_status);
}
