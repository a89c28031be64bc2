#include "cli/replay/tasks.h"

#include "cli/home_copy.h"
#include "cli/replay/announce.h"
#include "cli/replay/leak_warning.h"
#include "cli/replay/old_runs.h"
#include "cli/replay/total_bound.h"
#include "cli/save_symbols.h"
#include "cli/terminal.h"
#include "compact/compact.h"
#include "diagnosis/diagnosis.h"
#include "measure/spill.h"
#include "system/orphan_signal.h"
#include "system/settings.h"
#include "words/phrases.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { ORPHAN_TIME_LIMIT_S = 30 };

/* The recorder hands over with every signal blocked, and they stay so: one that is sent to the
 * job's group is the job's business. Only Ctrl-C may cut a report short. */
static void allow_interrupt(void) {
    sigset_t interrupt;
    sigemptyset(&interrupt);
    sigaddset(&interrupt, SIGINT);
    sigprocmask(SIG_UNBLOCK, &interrupt, NULL);
}

/* An orphan has no one else to end it. The signal comes first as the news, and then from a timer.
 */
static timer_t orphan_timer;

static void see_orphan_signal(int number, siginfo_t *info, void *unused) {
    if (info->si_code == SI_TIMER)
        _exit(EXIT_FAILURE);
    timer_settime(orphan_timer, 0, &(struct itimerspec){.it_value.tv_sec = ORPHAN_TIME_LIMIT_S},
                  NULL);
}

/* With `waits`, it returns only once this is an orphan. */
static void limit_time_as_orphan(bool waits) {
    timer_create(CLOCK_MONOTONIC,
                 &(struct sigevent){.sigev_notify = SIGEV_SIGNAL, .sigev_signo = ORPHAN_SIGNAL},
                 &orphan_timer);
    sigaction(
        ORPHAN_SIGNAL,
        &(struct sigaction){.sa_sigaction = see_orphan_signal, .sa_flags = SA_SIGINFO | SA_RESTART},
        NULL);
    sigset_t others;
    sigprocmask(SIG_BLOCK, NULL, &others);
    sigdelset(&others, ORPHAN_SIGNAL);
    if (waits)
        sigsuspend(&others);
    sigprocmask(SIG_SETMASK, &others, NULL);
}

static bool report_now(const struct task *task) {
    struct diagnosis *diagnosis = diagnose(task->run, (struct moment){AT_END, 0}, NULL);
    print_report(diagnosis, true);
    diagnosis_free(diagnosis);
    return true;
}

static bool warn_of_pin(const struct task *task) {
    const struct process *process = task->process;
    const struct trace_call *largest = NULL;
    FOR_EACH(const struct unreturned_call, unreturned, process->in_flight) {
        const struct trace_call *call = &unreturned->call;
        if (call->memory == MEMORY_PINNED && (!largest || call->bytes > largest->bytes))
            largest = call;
    }
    if (!largest)
        return false;
    g_autofree char *folder = g_shell_quote(task->folder);
    say("oomtrace: about to pin %s at %s, but %s. If the process is killed, run: oomtrace-replay "
        "%s",
        phrase_bytes(largest->bytes), phrase_site(process->catalog, largest->site),
        phrase_host_room(&process->last_host), folder);
    save_symbols(process);
    return true;
}

static char *folder_of(const struct process *process) {
    return g_path_get_dirname(catalog_home_path(process->catalog));
}

static bool copy(const char *trace) {
    bool done = copy_trace_home(trace, false);
    bring_orphans_home(trace);
    return done;
}

/* Under WSL a job that exceeds the card crawls and does not fail, so only its end can tell. */
static void announce_any_spill(const char *trace, const char *folder) {
    struct run *run = trace_shows_spill(trace) ? run_load(trace, NULL) : NULL;
    struct process *process = run ? run->processes->pdata[0] : NULL;
    if (process && run->failures->len == 0 && !process->sticky.status)
        announce(&(struct task){run, process, folder});
    g_clear_pointer(&run, run_free);
}

/* Every exit waits for this. The source lines that failures need were saved with their reports. */
static bool finish(const char *trace) {
    struct process *process = process_load_outline(trace);
    if (!process)
        return false;
    g_autofree char *folder = folder_of(process);
    g_autofree char *marker = g_build_filename(folder, UNNAMED_MARKER, NULL);
    if (catalog_fact(process->catalog, "wsl"))
        announce_any_spill(trace, folder);
    if (!copy_home(process, true))
        say("oomtrace: the trace could not be copied to %s, and stays at %s", folder, trace);
    save_symbols(process);
    if (!trace_ended_badly(&process->header) && g_file_test(marker, G_FILE_TEST_EXISTS))
        remove_old_runs(folder);
    keep_within_total(folder, false);
    process_free(process);
    return true;
}

static bool make_room(const char *home) {
    g_autofree char *folder = g_path_get_dirname(home);
    keep_within_total(folder, true);
    return true;
}

int perform_task(const char *name, const char *trace, const char *home) {
    static const struct {
        const char *name;
        bool (*perform)(const struct task *);
    } tasks[] = {{"announce", announce},
                 {"stand-by", announce},
                 {"refresh", refresh},
                 {"now", report_now},
                 {"pin", warn_of_pin}};
    if (strcmp(name, "compact") == 0)
        return !compact_trace(trace);
    if (strcmp(name, "look") == 0)
        return !look_for_leak(trace);
    allow_interrupt();
    limit_time_as_orphan(strcmp(name, "stand-by") == 0);
    if (strcmp(name, "copy") == 0)
        return !copy(trace);
    if (strcmp(name, "make-room") == 0)
        return !make_room(home ?: trace);
    if (strcmp(name, "finish") == 0)
        return !finish(trace);
    struct run *run = run_load(trace, NULL) ?: (home ? run_load(home, NULL) : NULL);
    if (!run)
        return EXIT_FAILURE;
    struct process *process = run->processes->pdata[0];
    g_autofree char *folder = folder_of(process);
    /* Once the original has gone, the copy is newer than what was read. */
    bool done = !g_file_test(trace, G_FILE_TEST_EXISTS) || copy_home(process, false);
    for (size_t i = 0; i < G_N_ELEMENTS(tasks); i++)
        if (strcmp(tasks[i].name, name) == 0)
            done = tasks[i].perform(&(struct task){run, process, folder});
    run_free(run);
    return !done;
}
