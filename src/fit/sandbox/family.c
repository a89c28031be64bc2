#include "fit/sandbox/family.h"

#include "system/process_stat.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

static pid_t pid_of(const char *folder) {
    return (pid_t)strtol(folder + strlen("/proc/"), NULL, 10);
}

bool family_has(pid_t pid) {
    struct process_stat stat;
    for (; pid > 0 && process_stat_read(pid, &stat); pid = stat.parent)
        if (stat.parent == getpid())
            return true;
    return false;
}

void family_list(struct paths *folders) {
    OWNED_PATHS all = {0};
    folder_list("/proc", SIZE_MAX, &all);
    FOR_EACH_PATH(folder, &all)
        if (family_has(pid_of(folder)))
            paths_add(folders, folder);
}

void family_end(void) {
    for (pid_t reaped; (reaped = waitpid(-1, NULL, WNOHANG)) >= 0;) {
        if (reaped)
            continue;
        OWNED_PATHS members = {0};
        family_list(&members);
        FOR_EACH_PATH(member, &members)
            kill(pid_of(member), SIGKILL);
        usleep(2000);
    }
}

int family_watch(void) {
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    return signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
}

bool family_reap(int watch, pid_t child, int *wait_status) {
    struct signalfd_siginfo signal;
    while (read(watch, &signal, sizeof signal) > 0)
        continue;
    for (pid_t reaped; (reaped = waitpid(-1, wait_status, WNOHANG)) > 0;)
        if (reaped == child)
            return true;
    return false;
}
