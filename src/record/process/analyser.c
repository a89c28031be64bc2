#include "record/process/analyser.h"

#include "record/process/deadline.h"
#include "record/process/errand.h"
#include "record/process/escape.h"

#include <sys/mman.h>
#include <unistd.h>

enum { TIME_LIMIT_MS = 30 * 1000 };

static _Atomic int running;
static __thread int running_here; /* a signal handler must not wait for what it has interrupted */

static void end_job(void *job) {
    running--;
    running_here--;
    munmap(job, sizeof(struct analyser_job));
}

static bool run(const char *command, const char *trace, const char *home,
                const _Atomic bool *is_unwanted, enum leaving leaving, int milliseconds) {
    struct analyser_job *job =
        mmap(NULL, sizeof *job, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (job == MAP_FAILED)
        return false;
    job->child.is_unwanted = is_unwanted;
    job->child.leaving = leaving;
    running_here++;
    running++;
    escape_watch watch;
    escape_watch_begin(&watch, end_job, job);
    bool succeeded = analyser_job_prepare(job, command, trace, home) &&
                     hidden_child_run(&job->child, milliseconds);
    escape_watch_end(&watch, true);
    return succeeded;
}

bool analyser_run(const char *command, const char *trace, const char *home) {
    if (!deadline_is_imposed())
        return run(command, trace, home, NULL, LEFT_NEVER, TIME_LIMIT_MS);
    return run(command, trace, home, NULL, LEFT_AT_DEATH_OR_IF_LATE,
               errands_are_called_off() ? DEADLINE_ENDING_MS : DEADLINE_REPORT_MS);
}

void analyser_stand_by(const char *trace, const char *home, const _Atomic bool *is_done,
                       int milliseconds) {
    run("--live-stand-by", trace, home, is_done, LEFT_AT_DEATH, milliseconds);
}

void analyser_prepare_for_ending(void) {
    enum { STEP_MS = 10 };
    errands_call_off();
    int most_ms = deadline_is_imposed() ? DEADLINE_ENDING_MS : TIME_LIMIT_MS;
    for (int ms = 0; running > running_here && ms < most_ms; ms += STEP_MS)
        usleep(STEP_MS * 1000);
}

void analyser_forget(void) {
    running = running_here;
    errands_forget();
}
