#include "cli/run/aftermath.h"

#include "base/numbers.h"
#include "cli/home_copy.h"
#include "cli/own_files.h"
#include "cli/run_files.h"
#include "cli/save_symbols.h"
#include "cli/terminal.h"
#include "load/excerpt.h"
#include "system/settings.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

/* The job has let go of its cards by now, so the saved report may take some seconds. This is eight
 * traces at their default bound. */
#define SAVED_WHOLE_UP_TO (1 * GIB)

/* Under srun, each task's launcher shares the run with the others. */
static bool is_own(const struct glance *glance) {
    return glance_is_on_this_host(glance) &&
           g_strcmp0(glance->launch, setting(LAUNCH_VARIABLE)) == 0;
}

/* A shell turns its child's signal into 128 plus the number. Zero or less means no signal. */
static int fatal_signal(int wait_status) {
    return WIFSIGNALED(wait_status) ? WTERMSIG(wait_status) : WEXITSTATUS(wait_status) - 128;
}

/* A killed process cannot note its own ending. */
static void note_ending(const struct launch *launch, struct glance *glance) {
    struct trace_header *header = &glance->header;
    int status = launch->wait_status;
    if (header->pid == (uint32_t)launch->command) {
        header->ending = WIFEXITED(status) ? ENDING_EXITED : ENDING_KILLED;
        header->exit_status = WIFEXITED(status) ? WEXITSTATUS(status) : WTERMSIG(status);
        header->ended_us = (uint64_t)g_get_monotonic_time() - header->start_monotonic_ns / 1000;
    }
    if (fatal_signal(status) <= 0 || fatal_signal(status) == SIGKILL)
        header->oom_kills_after = (uint32_t)(host_memory_read().oom_kills + 1);
    int fd = open_regular_file(glance->original, O_WRONLY);
    if (fd < 0)
        return;
    if (write(fd, header, MIN(sizeof *header, header->header_size)) < 0)
        say("oomtrace-run: cannot note the ending in %s", glance->original);
    close(fd);
    copy_trace_home(glance->original, true);
}

/* A run's name may have been used before. */
static GPtrArray *glances_since_launch(const struct launch *launch) {
    GPtrArray *glances = glances_in(launch->folder);
    for (guint i = glances->len; i-- > 0;)
        if (glance_is_on_this_host(glances->pdata[i]) &&
            glance_ended_at_us(glances->pdata[i]) < launch->start_us)
            g_ptr_array_remove_index(glances, i);
    return glances;
}

/* Returns the paths of the traces whose processes have not saved their own symbols. */
static GPtrArray *note_endings(const struct launch *launch) {
    g_autoptr(GPtrArray) glances = glances_since_launch(launch);
    GPtrArray *unfinished = g_ptr_array_new_with_free_func(g_free);
    FOR_EACH(struct glance, glance, glances) {
        if (!is_own(glance) || glance->header.ending != ENDING_NONE)
            continue;
        g_ptr_array_add(unfinished, g_strdup(glance->is_alive ? glance->original : glance->path));
        if (!glance->is_alive)
            note_ending(launch, glance);
    }
    return unfinished;
}

/* Any other has nothing to tell, and is not read. */
static bool is_suspect(const struct launch *launch, const struct glance *glance) {
    bool has_vanished = glance->header.ending == ENDING_NONE && !glance->is_alive;
    return is_own(glance) && (launch->wait_status != 0 || glance->trouble.wall_us || has_vanished ||
                              trace_ended_badly(&glance->header));
}

static bool had_trouble(const struct process *process, int wait_status) {
    bool died_unasked = wait_status != 0 && !signal_asks_to_stop(fatal_signal(wait_status)) &&
                        process->header.ending != ENDING_EXITED && !process->running;
    return died_unasked || process_has_failed(process) || process->sticky.status ||
           (wait_status != 0 && process_settled_for_less(process));
}

/* Those with a mark, earliest first; then those that did not exit. */
static int likeliest_first(const void *left, const void *right) {
    const struct glance *a = *(struct glance *const *)left, *b = *(struct glance *const *)right;
    return ascending(a->trouble.wall_us ?: UINT64_MAX, b->trouble.wall_us ?: UINT64_MAX)
               ?: ascending(a->header.ending == ENDING_EXITED, b->header.ending == ENDING_EXITED);
}

/* NULL if none of its own processes had any. */
static struct process *find_troubled(const struct launch *launch, GPtrArray *glances) {
    g_ptr_array_sort(glances, likeliest_first);
    FOR_EACH(const struct glance, glance, glances) {
        struct process *process =
            is_suspect(launch, glance) ? process_load(glance->original, NULL) : NULL;
        if (process && had_trouble(process, launch->wait_status))
            return process;
        g_clear_pointer(&process, process_free);
    }
    return NULL;
}

static struct run *read_around(const struct launch *launch, struct process *troubled,
                               const GPtrArray *glances, uint64_t whole_up_to) {
    struct run *run = excerpt_around(troubled, glances, whole_up_to);
    run_keep_since(run, launch->start_us * 1000);
    struct run *better = excerpt_for_main_failure(run, troubled, glances);
    if (!better)
        return run;
    run_free(run);
    run_keep_since(better, launch->start_us * 1000);
    return better;
}

/* Returns whether the files now cover the whole run. */
static bool tell(const struct launch *launch, struct run *run, bool prints, bool may_save_later) {
    struct diagnosis *diagnosis = diagnose_default(run);
    if (prints)
        print_report(diagnosis, wants_full_report());
    bool saves = !may_save_later || !left_out_count_passed_over(run->left_out);
    if (saves && save_reports(launch->folder, diagnosis))
        say("  Full report: %s/report.txt", launch->folder);
    diagnosis_free(diagnosis);
    if (saves)
        save_symbols_of_host(run);
    run_free(run);
    return saves;
}

static void report(const struct launch *launch, struct process *troubled,
                   const GPtrArray *glances) {
    uint64_t cost = cost_of_reading(glances, troubled);
    bool prints = claim_screen(launch->folder, (uint32_t)getpid(), launch->start_us);
    if (!prints && cost > SMALL_RUN_BYTES)
        say("  Full report: %s/report.txt", launch->folder);
    else if (!tell(launch, read_around(launch, troubled, glances, SMALL_RUN_BYTES), prints,
                   cost <= SAVED_WHOLE_UP_TO))
        tell(launch, read_around(launch, troubled, glances, SAVED_WHOLE_UP_TO), false, false);
}

void see_to_aftermath(const struct launch *launch) {
    g_autoptr(GPtrArray) unfinished = note_endings(launch);
    g_autoptr(GPtrArray) glances = glances_since_launch(launch);
    struct process *troubled = find_troubled(launch, glances);
    if (troubled) {
        report(launch, troubled, glances);
        process_free(troubled);
    }
    save_symbols_of_traces(unfinished);
}
