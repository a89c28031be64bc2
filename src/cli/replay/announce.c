#include "cli/replay/announce.h"

#include "cli/run_files.h"
#include "cli/save_symbols.h"
#include "cli/terminal.h"
#include "load/excerpt.h"
#include "system/settings.h"
#include "words/phrases.h"

/* What other ranks hold can be the cause, so they are read too. */
struct siblings {
    GPtrArray *glances;
    struct run *run; /* with the process itself; NULL until it is needed */
};

static const struct run *with_siblings(const struct task *task, struct siblings *siblings) {
    if (siblings->glances->len <= 1)
        return task->run;
    if (!siblings->run)
        siblings->run = excerpt_around(task->process, siblings->glances, SMALL_RUN_BYTES);
    return siblings->run;
}

static void siblings_clear(struct siblings *siblings) {
    g_clear_pointer(&siblings->run, run_free);
    g_ptr_array_unref(siblings->glances);
}

/* At what went wrong in this process. */
static struct diagnosis *diagnose_own(const struct task *task, struct siblings *siblings) {
    const struct refusal *own = run_main_failure(task->run);
    if (own && siblings->glances->len > 1 && !task->process->sticky.status)
        return diagnose(with_siblings(task, siblings), (struct moment){AT_FAILURE, 0}, own);
    return diagnose_default(task->run);
}

/* The files are about the run's main failure, as oomtrace-replay is. `own` may be NULL. */
static bool save_run(const struct task *task, struct siblings *siblings,
                     const struct diagnosis *own) {
    const struct run *run = with_siblings(task, siblings);
    struct run *better = excerpt_for_main_failure(run, task->process, siblings->glances);
    run = better ?: run;
    bool own_serves =
        own && own->scene->run == run && (run == task->run || scene_is_default(own->scene));
    struct diagnosis *diagnosis = own_serves ? NULL : diagnose_default(run);
    bool saved = save_reports(task->folder, diagnosis ?: own);
    if (run == task->run)
        save_symbols(task->process);
    else
        save_symbols_of_host(siblings->run);
    g_clear_pointer(&diagnosis, diagnosis_free);
    g_clear_pointer(&better, run_free);
    return saved;
}

/* Under oomtrace-run none prints, since that reports at the end. */
static bool claim_report(const struct task *task) {
    return (setting(LAUNCH_VARIABLE) ? claim_saving : claim_screen)(
        task->folder, task->process->header.pid, process_wall_us(task->process, 0));
}

/* With no sibling read, it can name no cause. */
static void say_it_failed_too(const struct task *task, const struct refusal *failure) {
    const struct process *process = task->process;
    g_autofree char *folder = g_shell_quote(task->folder);
    say("oomtrace: %s: %s. For its report, run: oomtrace-replay --pid %u %s",
        phrase_process(process),
        !failure         ? phrase_error(process->sticky.status)
        : failure->bytes ? phrase("it too was refused memory, %s", phrase_bytes(failure->bytes))
                         : "it too was refused memory",
        process->header.pid, folder);
    save_symbols(process);
}

static void print_and_save(const struct task *task, struct siblings *siblings,
                           const struct diagnosis *diagnosis, bool is_first) {
    bool prints = is_first && !setting(LAUNCH_VARIABLE);
    if (prints)
        print_report(diagnosis, wants_full_report());
    bool saved = save_run(task, siblings, diagnosis);
    if (!prints)
        say("oomtrace: %s: %s. See %s/report.txt", phrase_process(task->process), diagnosis->title,
            task->folder);
    else if (saved)
        say("  Full report: %s/report.txt", task->folder);
}

bool announce(const struct task *task) {
    const struct refusal *failure = run_main_failure(task->run);
    bool has_trouble = failure || task->process->sticky.status;
    if (has_trouble)
        mark_trouble(task->process, failure);
    bool is_first = has_trouble && claim_report(task);
    /* Ranks that fail together would all read each other, and hold up the one that prints. */
    if (has_trouble && !is_first && run_is_large(task->folder, task->process)) {
        say_it_failed_too(task, failure);
        return true;
    }
    struct siblings siblings = {.glances = glances_in(task->folder)};
    struct diagnosis *diagnosis = diagnose_own(task, &siblings);
    if (diagnosis->scene->kind != AT_END || (diagnosis->findings->len && !forecast_in(diagnosis)))
        print_and_save(task, &siblings, diagnosis, has_trouble ? is_first : claim_report(task));
    diagnosis_free(diagnosis);
    siblings_clear(&siblings);
    return true;
}

bool refresh(const struct task *task) {
    const struct refusal *failure = run_main_failure(task->run);
    if (scene_kind_for(task->run, AT_DEFAULT, failure) == AT_END)
        return true;
    mark_trouble(task->process, failure);
    struct siblings siblings = {.glances = glances_in(task->folder)};
    const char *caught = phrase_count(task->run->failures->len + task->process->dropped_failures,
                                      "out-of-memory error");
    if (run_is_large(task->folder, task->process) &&
        !claim_saving(task->folder, task->process->header.pid, process_wall_us(task->process, 0)))
        save_symbols(task->process);
    else if (save_run(task, &siblings, NULL))
        say("oomtrace: this program caught %s. The latest: %s/report.txt", caught, task->folder);
    siblings_clear(&siblings);
    return true;
}
