#include "record/analyser.h"

#include "record/startup.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* glibc's other name for clone. ThreadSanitizer intercepts the usual one, and takes it for a fork.
 */
int __clone(int (*function)(void *), void *stack, int flags, void *argument, ...);

enum { TIME_LIMIT_S = 30, STACK_SIZE = 64 << 10, MAX_VARIABLES = 4096 };

struct job {
    _Alignas(16) char supervisor_stack[STACK_SIZE];
    _Alignas(16) char analyser_stack[STACK_SIZE];
    char program[2 * PATH_MAX];
    const char *arguments[4];
    char *environment[MAX_VARIABLES + 1];
};

static const char *library_path = "";
static _Atomic pid_t running_in; /* a forked child must not wait for its parent's */
static _Atomic int running;

void analyser_locate(void) {
    Dl_info library;
    if (dladdr((void *)analyser_locate, &library))
        library_path = library.dli_fname;
}

/* Signals stay blocked, or the program's handlers could run here; the analyser unblocks them. */
static int become_analyser(void *context) {
    struct job *job = context;
    if (!startup()->has_stderr)
        dup2(open("/dev/null", O_WRONLY), STDERR_FILENO);
    syscall(SYS_close_range, STDERR_FILENO + 1, ~0U, 0);
    execve(job->program, (char *const *)job->arguments, job->environment);
    return EXIT_FAILURE;
}

/* A child that sends no signal on exit is hidden from wait, but exec undoes that. So this process
 * stands in between and never execs. */
static int supervise(void *context) {
    struct job *job = context;
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL, .sa_flags = SA_NOCLDSTOP}, NULL);
    pid_t analyser = __clone(become_analyser, job->analyser_stack + STACK_SIZE,
                             CLONE_VM | CLONE_VFORK | SIGCHLD, job);
    if (analyser < 0)
        return EXIT_FAILURE;
    sigset_t finished;
    sigemptyset(&finished);
    sigaddset(&finished, SIGCHLD);
    while (sigtimedwait(&finished, NULL, &(struct timespec){.tv_sec = TIME_LIMIT_S}) < 0) {
        if (errno != EINTR) {
            kill(analyser, SIGKILL);
            return EXIT_FAILURE;
        }
    }
    int status = 0;
    return waitpid(analyser, &status, 0) == analyser && status == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}

static bool prepare(struct job *job, const char *command, const char *trace) {
    /* The stacks are not yet in use, and a signal handler's own may be small. */
    char *given = job->supervisor_stack, *library = job->analyser_stack;
    (void)snprintf(given, STACK_SIZE, "%s/%s", library_path[0] == '/' ? "" : startup()->directory,
                   library_path);
    if (!realpath(given, library))
        return false;
    (void)snprintf(job->program, sizeof job->program, "%.*s/../bin/oomtrace-replay",
                   (int)(strrchr(library, '/') - library), library);

    job->arguments[0] = job->program;
    job->arguments[1] = command;
    job->arguments[2] = trace;
    size_t count = 0;
    for (char **variable = environ; variable && *variable && count < MAX_VARIABLES; variable++)
        if (strncmp(*variable, "LD_PRELOAD=", strlen("LD_PRELOAD=")) != 0)
            job->environment[count++] = *variable;
    return true;
}

bool analyser_run(const char *command, const char *trace) {
    struct job *job =
        mmap(NULL, sizeof *job, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (job == MAP_FAILED)
        return false;
    int status = -1;
    if (prepare(job, command, trace)) {
        sigset_t all, saved;
        sigfillset(&all);
        pthread_sigmask(SIG_SETMASK, &all, &saved);
        if (atomic_exchange(&running_in, getpid()) != getpid())
            running = 0;
        running++;
        pid_t supervisor =
            __clone(supervise, job->supervisor_stack + STACK_SIZE, CLONE_VM | CLONE_VFORK, job);
        if (supervisor > 0)
            waitpid(supervisor, &status, (int)__WCLONE);
        running--;
        pthread_sigmask(SIG_SETMASK, &saved, NULL);
    }
    munmap(job, sizeof *job);
    return status == 0;
}

void analyser_wait_until_idle(void) {
    enum { STEP_MS = 10 };
    for (int ms = 0; running > 0 && running_in == getpid() && ms < TIME_LIMIT_S * 1000;
         ms += STEP_MS)
        usleep(STEP_MS * 1000);
}
