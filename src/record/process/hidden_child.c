/* A child that sends no signal on exit is hidden from wait, but exec undoes that. So a supervisor
 * stands in between, and never execs. It shares this process's memory, and so would show as a twin;
 * but /proc describes a process by its first thread, and that one leaves once a second has begun.
 */
#include "record/process/hidden_child.h"

#include "record/process/clone.h"
#include "record/process/escape.h"
#include "record/process/lock.h"
#include "record/process/signals.h"
#include "record/process/startup.h"
#include "system/orphan_signal.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* These run on the calling thread's thread-local storage, in the end beside that thread. So they
 * make plain system calls, and the last ones cannot fail and set errno. */
#define BORROWS_THREAD __attribute__((no_sanitize("thread")))

enum { FIRST_THREAD, SECOND_THREAD, PROGRAM };
enum { CLOSE_UNSHARING = 2 }; /* CLOSE_RANGE_UNSHARE */

static BORROWS_THREAD pid_t start(int (*function)(void *), struct hidden_child *child, int stack,
                                  int flags) {
    return __clone(function, child->stacks[stack] + HIDDEN_STACK_SIZE, CLONE_VM | flags, child);
}

static BORROWS_THREAD bool watch_parent(pid_t parent, int signal_at_death) {
    syscall(SYS_prctl, PR_SET_PDEATHSIG, signal_at_death, 0, 0, 0);
    return syscall(SYS_getppid) == parent;
}

/* For a kernel without close_range. Descriptor 0 goes first, in case none is free. */
static BORROWS_THREAD void close_each_above_stderr(void) {
    syscall(SYS_close, STDIN_FILENO);
    long list = syscall(SYS_openat, AT_FDCWD, "/proc/self/fd", O_RDONLY | O_CLOEXEC), size = 0;
    _Alignas(struct dirent64) char entries[4096];
    while ((size = syscall(SYS_getdents64, list, entries, sizeof entries)) > 0)
        for (long at = 0; at < size; at += ((struct dirent64 *)(entries + at))->d_reclen) {
            long fd = strtol(((struct dirent64 *)(entries + at))->d_name, NULL, 10);
            if (fd > STDERR_FILENO)
                syscall(SYS_close, fd);
        }
    syscall(SYS_close, list);
}

static BORROWS_THREAD int become_program(void *context) {
    const struct hidden_child *child = context;
    if (!watch_parent(child->supervisor, child->leaving == LEFT_NEVER ? SIGKILL : ORPHAN_SIGNAL))
        return EXIT_FAILURE;
    if (syscall(SYS_close_range, STDERR_FILENO + 1, ~0U, 0) != 0)
        close_each_above_stderr();
    for (int fd = STDIN_FILENO; fd <= (child->keeps_stderr ? STDOUT_FILENO : STDERR_FILENO); fd++) {
        syscall(SYS_close, fd);
        syscall(SYS_openat, AT_FDCWD, "/dev/null", O_RDWR);
    }
    syscall(SYS_execve, child->arguments[0], child->arguments, child->environment);
    return EXIT_FAILURE;
}

/* Where it cannot have descriptors of its own it goes on sharing them, which keeps none open. */
static BORROWS_THREAD int supervise(void *context) {
    struct hidden_child *child = context;
    bool has_own = syscall(SYS_close_range, STDERR_FILENO + 1, ~0U, CLOSE_UNSHARING) == 0;
    pid_t pid = watch_parent(child->parent, child->attend ? SIGCONT : SIGKILL)
                    ? start(become_program, child, PROGRAM, CLONE_VFORK | SIGCHLD)
                    : -1;
    if (has_own)
        syscall(SYS_close_range, 0, ~0U, 0);
    child->pid = pid;
    child->is_launched = true;
    syscall(SYS_futex, &child->is_launched, FUTEX_WAKE_PRIVATE, 1);
    int status = -1;
    if (child->attend)
        child->attend(child);
    else if (pid > 0)
        syscall(SYS_wait4, pid, &status, 0, NULL);
    return (int)syscall(SYS_exit_group, status == 0 ? EXIT_SUCCESS : EXIT_FAILURE);
}

static BORROWS_THREAD int become_supervisor(void *context) {
    struct hidden_child *child = context;
    const uint64_t default_action[4] = {0}; /* if SIGCHLD were ignored, its status would be lost */
    syscall(SYS_rt_sigaction, SIGCHLD, default_action, NULL, sizeof(uint64_t));
    syscall(SYS_prctl, PR_SET_NAME, "oomtrace", 0, 0, 0);
    child->supervisor = (pid_t)syscall(SYS_getpid);
    if (start(supervise, child, SECOND_THREAD,
              CLONE_THREAD | CLONE_SIGHAND | CLONE_FS | CLONE_FILES) < 0)
        return EXIT_FAILURE;
    while (!child->is_launched)
        syscall(SYS_futex, &child->is_launched, FUTEX_WAIT_PRIVATE, false, NULL);
    return EXIT_FAILURE; /* this counts only if the second thread gives no status */
}

/* Valgrind ends a program that asks to share descriptors with another process. */
static int sharing_flag(void) {
    return strstr(getenv("LD_PRELOAD") ?: "", "vgpreload") ? 0 : CLONE_FILES;
}

static bool is_left_to_finish(const struct hidden_child *child) {
    return child->leaving == LEFT_AT_DEATH_OR_IF_LATE && child->pid > 0;
}

/* To kill the supervisor leaves an orphan, which a container's first process gets. */
static void dismiss(void *context) {
    const struct hidden_child *child = context;
    WITHOUT_SIGNALS;
    if (child->supervisor <= 0 || waitpid(child->supervisor, NULL, (int)__WCLONE | WNOHANG) != 0)
        return;
    kill(child->pid > 0 && !is_left_to_finish(child) ? child->pid : child->supervisor, SIGKILL);
    waitpid(child->supervisor, NULL, (int)__WCLONE);
}

/* Time for which the whole job was stopped does not count. */
static bool wait_for(const struct hidden_child *child, int milliseconds) {
    enum { NAP_US = 500, LONGEST_COUNTED_US = 100 * 1000 };
    int status = -1;
    for (uint64_t waited_us = 0; waited_us < (uint64_t)milliseconds * 1000;) {
        uint64_t before_us = microseconds_since_startup();
        if (waitpid(child->supervisor, &status, (int)__WCLONE | WNOHANG) != 0 ||
            (child->is_unwanted && *child->is_unwanted))
            return status == 0;
        lock_show_life();
        usleep(NAP_US);
        waited_us += MIN(microseconds_since_startup() - before_us, LONGEST_COUNTED_US);
    }
    return is_left_to_finish(child);
}

bool hidden_child_start(struct hidden_child *child) {
    child->parent = getpid();
    child->supervisor = start(become_supervisor, child, FIRST_THREAD, CLONE_VFORK | sharing_flag());
    return child->supervisor > 0;
}

bool hidden_child_run(struct hidden_child *child, int milliseconds) {
    escape_watch watch;
    {
        WITHOUT_SIGNALS;
        hidden_child_start(child);
        escape_watch_begin(&watch, dismiss, child);
    }
    bool succeeded = child->supervisor > 0 && wait_for(child, milliseconds);
    escape_watch_end(&watch, true);
    return succeeded;
}
