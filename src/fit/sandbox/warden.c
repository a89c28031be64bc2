#include "fit/sandbox/warden.h"

#include "fit/sandbox/call_filter.h"
#include "fit/sandbox/family.h"
#include "fit/sandbox/landlock.h"
#include "fit/sandbox/loopback.h"
#include "fit/sandbox/referee.h"
#include "fit/sandbox/reports.h"
#include "fit/sandbox/view.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { DISK_CHECK_MS = 50 };
static const uint64_t DISK_RESERVE = 2ULL << 30;

/* Root keeps its rights over files, and loses those that reach past the fences. After
 * PR_SET_NO_NEW_PRIVS, no exec gives them back. */
static bool drop_capabilities(void) {
    const uint32_t harmless = 1 << CAP_CHOWN | 1 << CAP_DAC_OVERRIDE | 1 << CAP_FOWNER |
                              1 << CAP_FSETID | 1 << CAP_KILL | 1 << CAP_SETGID | 1 << CAP_SETUID |
                              1 << CAP_NET_BIND_SERVICE | 1 << CAP_IPC_LOCK | 1 << CAP_SYS_NICE |
                              1 << CAP_SYS_RESOURCE;
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct had[2] = {0}, kept[2] = {0};
    if (syscall(SYS_capget, &header, had) != 0)
        return false;
    kept[0].effective = kept[0].permitted = had[0].permitted & harmless;
    return syscall(SYS_capset, &header, kept) == 0;
}

static _Noreturn void become_command(const struct plan *plan, int failure) {
    setpgid(0, 0); /* so that its `kill 0` spares the warden */
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    dup2(plan->output_fd, STDOUT_FILENO);
    dup2(plan->error_fd, STDERR_FILENO);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    environ = plan->environment;
    execvp(plan->command[0], plan->command);
    int error = errno;
    _exit(write(failure, &error, sizeof error) > 0 ? 127 : 126);
}

static pid_t start_command(const struct plan *plan) {
    /* Tells the trial's servers from the user's: see guards/own_servers.py. */
    for (char **entry = plan->environment; *entry; entry++)
        if (g_str_has_prefix(*entry, WARDEN_VARIABLE "="))
            *entry = g_strdup_printf(WARDEN_VARIABLE "=%d", getpid());
    int failure[2], error = 0;
    report_unless(pipe2(failure, O_CLOEXEC) == 0, plan->channel, "making a pipe");
    pid_t command = fork();
    report_unless(command >= 0, plan->channel, "starting a process");
    if (command == 0)
        become_command(plan, failure[1]);
    close(failure[1]);
    if (read(failure[0], &error, sizeof error) > 0) {
        report_send(plan->channel, REPORT_CANNOT_RUN, error, NULL);
        _exit(1);
    }
    close(failure[0]);
    close(plan->output_fd);
    close(plan->error_fd);
    return command;
}

static uint64_t free_bytes(int folder) {
    struct statvfs system;
    return fstatvfs(folder, &system) == 0 ? (uint64_t)system.f_bavail * system.f_frsize : 0;
}

/* Returns the descriptor on which the referee is asked, or -1. */
static int put_up_fences(const struct plan *plan) {
    if (plan->namespaces & CLONE_NEWNET)
        report_unless(loopback_bring_up(plan->addresses), plan->channel,
                      "bringing up the loopback");
    report_unless(chdir(plan->folder) == 0, plan->channel, "entering the working directory");
    bool is_humble = prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 && drop_capabilities();
    report_unless(is_humble || plan->fence == FENCE_NONE, plan->channel, "giving up privileges");
    bool has_landlock = landlock_restrict(plan);
    report_unless(has_landlock || plan->fence != FENCE_LANDLOCK, plan->channel, "Landlock");
    int questions = -1;
    bool has_filter = call_filter_install(plan, &questions);
    report_unless(has_filter || plan->fence != FENCE_LANDLOCK, plan->channel, "seccomp");
    return questions;
}

_Noreturn void warden_run(const struct plan *plan) {
    prctl(PR_SET_NAME, "trial-warden");
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    int layer = plan->fence == FENCE_OVERLAY ? view_enter(plan) : plan->layer.lock;
    report_send(plan->channel, REPORT_LAYER, layer, NULL);
    uint64_t reserve = MIN(DISK_RESERVE, free_bytes(layer) / 2);
    int questions = put_up_fences(plan);
    /* Or /proc would lead the program through our descriptors to the real files. */
    prctl(PR_SET_DUMPABLE, 0);
    pid_t command = start_command(plan);
    report_send(plan->channel, REPORT_STARTED, 0, NULL);

    struct pollfd events[] = {{family_watch(), POLLIN, 0}, {questions, POLLIN, 0}};
    int status;
    for (bool has_ended = false; !has_ended;) {
        poll(events, G_N_ELEMENTS(events), DISK_CHECK_MS);
        if (events[1].revents & POLLIN)
            referee_answer(questions, plan);
        has_ended = family_reap(events[0].fd, command, &status);
        if (free_bytes(layer) < reserve) {
            report_send(plan->channel, REPORT_LAYER_FULL, 0, NULL);
            _exit(1);
        }
    }
    report_send(plan->channel, REPORT_ENDED, status, NULL);
    _exit(0);
}
