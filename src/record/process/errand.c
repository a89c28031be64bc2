#include "record/process/errand.h"

#include "record/arch/arch.h"
#include "record/process/analyser_job.h"
#include "record/process/signals.h"

#include <elf.h>
#include <fcntl.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    /* It gets a tenth of a contested core. At the least priority it would hardly advance. */
    NICENESS = 10,
    LOOK_INTERVAL_NS = 200 * 1000 * 1000,
    ENDING_PATIENCE_US = 1000 * 1000,
    ENDING_NAP_US = 250,
};

struct errand_job {
    struct analyser_job analyser; /* first, since the supervisor is given its child */
    char product[PATH_MAX + NAME_MAX];
    _Atomic pid_t supervisor; /* until it has been reaped */
    _Atomic enum errand_state state;
    _Atomic bool is_over;
    void *litter;

    /* The supervisor's. An array on its stack would be guarded through thread-local storage. */
    int niceness, status;
    size_t page_size;
    uint64_t wakers;
    struct timespec look_interval;
    struct sched_param no_priority;
    uint64_t first_random_address, auxiliary[2 * 64];
    char auxiliary_path[48];
};

static struct errand *_Atomic errands;
static _Atomic bool is_called_off;
/* Under Valgrind a supervisor has a copy of this process's memory, and shares only its job. */
static _Atomic bool supervisors_share_memory;

/* Each exec gives a process a new one. It is 0 if it cannot be read. */
static OWNS_NO_THREAD uint64_t address_of_random_bytes(struct errand_job *job) {
    long fd = system_call(SYS_openat, AT_FDCWD, (long)job->auxiliary_path, O_RDONLY | O_CLOEXEC, 0);
    if (fd < 0)
        return 0;
    long size = system_call(SYS_read, fd, (long)job->auxiliary, sizeof job->auxiliary, 0);
    system_call(SYS_close, fd, 0, 0, 0);
    for (long i = 0; i + 1 < size / (long)sizeof *job->auxiliary; i += 2)
        if (job->auxiliary[i] == AT_RANDOM)
            return job->auxiliary[i + 1];
    return 0;
}

/* The supervisor keeps the old program's memory alive, and with it all that it had on the GPU. */
static OWNS_NO_THREAD bool has_been_replaced(struct errand_job *job) {
    uint64_t address = address_of_random_bytes(job);
    return address && job->first_random_address && address != job->first_random_address;
}

static OWNS_NO_THREAD bool is_wanted(struct errand_job *job) {
    return !job->is_over && system_call(SYS_getppid, 0, 0, 0, 0) == job->analyser.child.parent &&
           !has_been_replaced(job);
}

static OWNS_NO_THREAD void attend(struct hidden_child *child) {
    struct errand_job *job = (struct errand_job *)child;
    long pid = child->pid;
    supervisors_share_memory = true;
    if (pid > 0) {
        system_call(SYS_sched_setscheduler, pid, SCHED_BATCH, (long)&job->no_priority, 0);
        system_call(SYS_setpriority, PRIO_PROCESS, pid, job->niceness, 0);
    } else {
        job->state = ERRAND_FAILED;
    }
    do {
        if (pid > 0 && system_call(SYS_wait4, pid, (long)&job->status, WNOHANG, 0) != 0) {
            pid = 0;
            job->state = job->status == 0 ? ERRAND_SUCCEEDED : ERRAND_FAILED;
        }
        if (pid <= 0 && !job->product[0])
            break;
        system_call(SYS_rt_sigtimedwait, (long)&job->wakers, 0, (long)&job->look_interval,
                    sizeof job->wakers);
    } while (is_wanted(job));
    if (pid > 0)
        system_call(SYS_kill, pid, SIGKILL, 0, 0);
    if (pid > 0 && job->is_over) /* otherwise the old program's memory must not wait for it */
        system_call(SYS_wait4, pid, 0, 0, 0);
    if (job->product[0])
        system_call(SYS_unlinkat, AT_FDCWD, (long)job->product, 0, 0);
    if (job->is_over && job->litter)
        system_call(SYS_munmap, (long)job->litter, (long)job->page_size, 0, 0);
}

static uint64_t signal_bit(int number) { return 1ULL << (number - 1); }

static void prepare_supervisor(struct errand_job *job, const char *product) {
    (void)snprintf(job->product, sizeof job->product, "%s", product ?: "");
    /* By the shorter path, Valgrind shows a process another vector than it shows the rest. */
    (void)snprintf(job->auxiliary_path, sizeof job->auxiliary_path, "/proc/%d/task/%d/auxv",
                   getpid(), getpid());
    job->first_random_address = address_of_random_bytes(job);
    job->niceness = getpriority(PRIO_PROCESS, 0) + NICENESS;
    job->status = -1;
    job->page_size = (size_t)getpagesize();
    job->wakers = signal_bit(SIGCHLD) | signal_bit(SIGCONT);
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

bool errand_begin(struct errand *errand, const char *command, const char *trace,
                  const char *product) {
    WITHOUT_SIGNALS;
    if (is_called_off || errand_state(errand) != ERRAND_IDLE || !clear_job(errand))
        return false;
    struct errand_job *job = errand->job;
    prepare_supervisor(job, product);
    job->state = ERRAND_RUNNING;
    if (!analyser_job_prepare(&job->analyser, command, trace, NULL) ||
        !hidden_child_start(&job->analyser.child)) {
        job->state = ERRAND_IDLE;
        return false;
    }
    job->supervisor = job->analyser.child.supervisor;
    return true;
}

static bool has_supervisor(struct errand_job *job) {
    pid_t supervisor = job->supervisor;
    if (supervisor && waitpid(supervisor, NULL, (int)__WCLONE | WNOHANG) != 0)
        job->supervisor = 0;
    return job->supervisor;
}

enum errand_state errand_state(struct errand *errand) {
    struct errand_job *job = errand->job;
    if (!job || job->state == ERRAND_IDLE)
        return ERRAND_IDLE;
    if (has_supervisor(job))
        return job->is_over ? ERRAND_RUNNING : job->state;
    if (job->is_over)
        job->state = ERRAND_IDLE;
    else if (job->state == ERRAND_RUNNING) /* someone has killed it */
        job->state = ERRAND_FAILED;
    return job->state;
}

static void wake_to_leave(struct errand_job *job) {
    job->is_over = true;
    pid_t supervisor = job->supervisor;
    if (supervisor)
        kill(supervisor, SIGCONT);
}

void errand_end(struct errand *errand, void *litter) {
    struct errand_job *job = errand->job;
    if (job && !job->is_over && job->product[0] && supervisors_share_memory && has_supervisor(job))
        job->litter = litter;
    else if (litter)
        munmap(litter, (size_t)getpagesize());
    if (job)
        wake_to_leave(job);
}

void errands_call_off(void) {
    is_called_off = true;
    for (struct errand *errand = errands; errand; errand = errand->next)
        wake_to_leave(errand->job);
    int waited_us = 0;
    for (struct errand *errand = errands; errand; errand = errand->next)
        for (; has_supervisor(errand->job) && waited_us < ENDING_PATIENCE_US;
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
