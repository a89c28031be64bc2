#include "fit/sandbox/keeper.h"

#include "fit/sandbox/family.h"
#include "fit/sandbox/reports.h"
#include "fit/sandbox/warden.h"
#include "system/process_stat.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

enum { WARDEN_STACK = 4 << 20 };

struct launch {
    const struct plan *plan;
    int go[2]; /* a byte says that the warden's ids are mapped */
};

static bool write_process_file(pid_t pid, const char *name, const char *text) {
    g_autofree char *path = g_strdup_printf("/proc/%d/%s", pid, name);
    return file_write(path, 0, text);
}

/* Each id stays what it is. Root may map all that it has, and others only their own. */
static bool map_ids(pid_t warden, const char *map, unsigned own_id) {
    char ours[4096] = "", all[4096] = "", *next = ours;
    process_file_read(getpid(), map, ours, sizeof ours);
    for (size_t length = 0; length < sizeof all - 64;) {
        unsigned long first = strtoul(next, &next, 10);
        (void)strtoul(next, &next, 10);
        unsigned long count = strtoul(next, &next, 10);
        if (!count)
            break;
        length += sprintf(all + length, "%lu %lu %lu\n", first, first, count);
    }
    if (write_process_file(warden, map, all))
        return true;
    g_autofree char *own = g_strdup_printf("%u %u 1", own_id, own_id);
    write_process_file(warden, "setgroups", "deny");
    return write_process_file(warden, map, own);
}

static int become_warden(void *data) {
    const struct launch *launch = data;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    close(launch->go[1]);
    char byte;
    if (read(launch->go[0], &byte, 1) != 1)
        _exit(1);
    close(launch->go[0]);
    warden_run(launch->plan);
}

static pid_t start_warden(const struct plan *plan) {
    struct launch launch = {.plan = plan};
    char *stack = g_malloc(WARDEN_STACK);
    pid_t warden = -1;
    if (pipe2(launch.go, O_CLOEXEC) == 0)
        warden = clone(become_warden, stack + WARDEN_STACK, plan->namespaces | SIGCHLD, &launch);
    bool is_ready =
        warden > 0 &&
        (!(plan->namespaces & CLONE_NEWUSER) ||
         (map_ids(warden, "uid_map", geteuid()) && map_ids(warden, "gid_map", getegid()))) &&
        write(launch.go[1], "", 1) == 1;
    if (!is_ready)
        report_send(plan->channel, REPORT_UNAVAILABLE, errno,
                    plan->namespaces ? "making namespaces" : "starting a process");
    g_free(stack);
    return is_ready ? warden : -1;
}

/* Out of reach of the terminal, and of what is meant for oomtrace-fit's name or its group. */
static void detach(struct plan *plan) {
    setsid();
    prctl(PR_SET_NAME, "trial-keeper");
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    for (int number = 1; number < NSIG; number++)
        (void)signal(number, SIG_DFL);
    int *needed[] = {&plan->channel, &plan->output_fd, &plan->error_fd, &plan->layer.lock};
    for (size_t i = 0; i < G_N_ELEMENTS(needed); i++)
        *needed[i] = fcntl(*needed[i], F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    int null = open("/dev/null", O_RDWR);
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        dup2(null, fd);
    descriptors_close_except(
        (int[]){plan->channel, plan->output_fd, plan->error_fd, plan->layer.lock},
        G_N_ELEMENTS(needed));
}

static _Noreturn void keep(struct plan *plan) {
    detach(plan);
    pid_t warden = start_warden(plan);
    close(plan->output_fd);
    close(plan->error_fd);
    struct pollfd events[] = {{plan->channel, POLLIN, 0}, {family_watch(), POLLIN, 0}};
    int status;
    while (warden > 0 && !events[0].revents && !family_reap(events[1].fd, warden, &status))
        poll(events, G_N_ELEMENTS(events), -1);
    family_end();
    layer_release_shared_memory(&plan->layer);
    report_send(plan->channel, REPORT_CLEARED, 0, NULL);
    for (char byte; recv(plan->channel, &byte, 1, 0) > 0;)
        continue;
    layer_remove(&plan->layer);
    _exit(0);
}

pid_t keeper_start(struct plan *plan) {
    sigset_t all, before;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &before);
    pid_t keeper = fork();
    if (keeper == 0)
        keep(plan);
    sigprocmask(SIG_SETMASK, &before, NULL);
    return keeper;
}
