/* The analyser runs as a hidden child. A bare thread reaps its supervisor, which would otherwise
 * stay on the list of the program's children, where a program that clears them up waits for it. */
#include "record/process/errand.h"

#include "record/arch/arch.h"
#include "record/process/analyser_job.h"
#include "record/process/bare_thread.h"
#include "record/process/signals.h"

#include <fcntl.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    /* It gets a tenth of a contested core. At the least priority it would hardly advance. */
    NICENESS = 10,
    PRESSING_NICENESS = 1,
    LOOK_INTERVAL_NS = 200 * 1000 * 1000,
    /* For so long a finished product is still removed should the program be killed. */
    GUARDING_LOOKS = 10,
    ENDING_PATIENCE_US = 1000 * 1000,
    ENDING_NAP_US = 250,
};

/* A shared mapping, since under Valgrind the supervisor has only a copy of the other memory. */
struct errand_job {
    struct analyser_job analyser; /* first, since the supervisor is given its child */
    char product[PATH_MAX + NAME_MAX];
    struct bare_thread reaper;
    _Atomic enum errand_state state;
    _Atomic bool is_over;

    /* The supervisor's. On its stack they would be guarded through thread-local storage. */
    int niceness, status;
    uint64_t wakers;
    struct timespec look_interval;
    struct sched_param no_priority;
};

static struct errand *_Atomic errands;
static _Atomic bool is_called_off;

/* After an exec or a kill, the supervisor alone keeps the old program's memory alive, and with it
 * all that it had on the GPU. */
static OWNS_NO_STORAGE bool has_program(const struct errand_job *job) {
    return job->reaper.is_running &&
           system_call(SYS_getppid, 0, 0, 0, 0) == job->analyser.child.parent;
}

/* Returns false once the errand is not wanted. */
static OWNS_NO_STORAGE bool nap(struct errand_job *job) {
    long woken_by = system_call(SYS_rt_sigtimedwait, (long)&job->wakers, 0,
                                (long)&job->look_interval, sizeof job->wakers);
    return woken_by != SIGTERM && !job->is_over && has_program(job);
}

/* Returns whether it ran to its end. */
static OWNS_NO_STORAGE bool see_through(struct errand_job *job, long pid) {
    system_call(SYS_sched_setscheduler, pid, SCHED_BATCH, (long)&job->no_priority, 0);
    system_call(SYS_setpriority, PRIO_PROCESS, pid, job->niceness, 0);
    do {
        if (system_call(SYS_wait4, pid, (long)&job->status, WNOHANG, 0) != 0)
            return true;
    } while (nap(job));
    system_call(SYS_kill, pid, SIGKILL, 0, 0);
    if (has_program(job))
        system_call(SYS_wait4, pid, 0, 0, 0);
    return false;
}

static OWNS_NO_STORAGE void attend(struct hidden_child *child) {
    struct errand_job *job = (struct errand_job *)child;
    bool is_of_use = child->pid > 0 && see_through(job, child->pid) && job->status == 0;
    job->state = is_of_use ? ERRAND_SUCCEEDED : ERRAND_FAILED;
    if (!job->product[0])
        return;
    for (int looks = 0; is_of_use && looks < GUARDING_LOOKS; looks++)
        is_of_use = nap(job);
    if (!is_of_use)
        system_call(SYS_unlinkat, AT_FDCWD, (long)job->product, 0, 0);
}

static OWNS_NO_STORAGE int reap(void *child) {
    return (int)system_call(SYS_wait4, ((struct hidden_child *)child)->supervisor, 0, __WCLONE, 0);
}

static uint64_t signal_bit(int number) { return 1ULL << (number - 1); }

static void prepare_supervisor(struct errand_job *job, const char *product, bool is_pressing) {
    (void)snprintf(job->product, sizeof job->product, "%s", product ?: "");
    job->niceness = getpriority(PRIO_PROCESS, 0) + (is_pressing ? PRESSING_NICENESS : NICENESS);
    job->status = -1;
    job->wakers = signal_bit(SIGCHLD) | signal_bit(SIGCONT) | signal_bit(SIGTERM);
    job->look_interval.tv_nsec = LOOK_INTERVAL_NS;
    job->analyser.child.attend = attend;
}

static bool clear_job(struct errand *errand) {
    void *cleared = mmap(errand->job, sizeof *errand->job, PROT_READ | PROT_WRITE,
                         MAP_SHARED | MAP_ANONYMOUS | (errand->job ? MAP_FIXED : 0), -1, 0);
    if (cleared == MAP_FAILED)
        return false;
    if (!errand->job) {
        errand->job = cleared;
        errand->next = errands;
        while (!atomic_compare_exchange_weak(&errands, &errand->next, errand)) {
        }
    }
    return true;
}

static bool launch(struct errand_job *job) {
    struct hidden_child *child = &job->analyser.child;
    job->reaper.is_running = true; /* the supervisor may look before it is */
    if (!hidden_child_start(child)) {
        job->reaper.is_running = false;
        return false;
    }
    if (bare_thread_start(&job->reaper, reap, child))
        return true;
    kill(child->supervisor, SIGCONT);
    reap(child);
    return false;
}

bool errand_begin(struct errand *errand, const char *command, const char *trace,
                  const char *product) {
    WITHOUT_SIGNALS;
    if (is_called_off || errand_state(errand) != ERRAND_IDLE || !clear_job(errand))
        return false;
    struct errand_job *job = errand->job;
    prepare_supervisor(job, product, errand->is_pressing);
    job->state = ERRAND_RUNNING;
    if (analyser_job_prepare(&job->analyser, command, trace, NULL) && launch(job))
        return true;
    job->is_over = true;
    return false;
}

enum errand_state errand_state(const struct errand *errand) {
    const struct errand_job *job = errand->job;
    if (!job)
        return ERRAND_IDLE;
    if (job->reaper.is_running)
        return job->is_over ? ERRAND_RUNNING : job->state;
    bool was_killed = job->state == ERRAND_RUNNING;
    return job->is_over ? ERRAND_IDLE : was_killed ? ERRAND_FAILED : job->state;
}

void errand_end(struct errand *errand) {
    struct errand_job *job = errand->job;
    if (!job || atomic_exchange(&job->is_over, true))
        return;
    if (job->reaper.is_running && job->analyser.child.supervisor > 0)
        kill(job->analyser.child.supervisor, SIGCONT);
    if (job->product[0])
        unlink(job->product);
}

void errands_call_off(void) {
    is_called_off = true;
    for (struct errand *errand = errands; errand; errand = errand->next)
        errand_end(errand);
    int waited_us = 0;
    for (struct errand *errand = errands; errand; errand = errand->next)
        for (; errand->job->reaper.is_running && waited_us < ENDING_PATIENCE_US;
             waited_us += ENDING_NAP_US)
            usleep(ENDING_NAP_US);
}

bool errands_are_called_off(void) { return is_called_off; }

void errands_forget(void) {
    for (struct errand *errand = errands; errand; errand = errand->next)
        errand->job = NULL; /* it is the parent's still */
    errands = NULL;
    is_called_off = false;
}
