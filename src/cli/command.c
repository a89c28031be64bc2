#include "cli/command.h"

#include "cli/terminal.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum { EXIT_CANNOT_RUN = 126, EXIT_NOT_FOUND = 127 };

static _Noreturn void become(char **arguments) {
    prctl(PR_SET_PDEATHSIG, SIGKILL); /* the one signal that cannot be passed on */
    execvp(arguments[0], arguments);
    int error = errno;
    say("oomtrace-run: cannot run %s: %s", arguments[0], g_strerror(error));
    _exit(error == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN);
}

int command_run(char **arguments, pid_t *pid) {
    /* The job-control signals are left alone, so that Ctrl-Z stops this process too. */
    sigset_t passed, original;
    sigfillset(&passed);
    sigdelset(&passed, SIGTSTP);
    sigdelset(&passed, SIGTTIN);
    sigdelset(&passed, SIGTTOU);
    sigprocmask(SIG_BLOCK, &passed, &original);
    struct sigaction on_child;
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &on_child);

    *pid = fork();
    if (*pid < 0) {
        say("oomtrace-run: cannot start a process: %s", g_strerror(errno));
        exit(EXIT_CANNOT_RUN);
    }
    if (*pid == 0) {
        sigaction(SIGCHLD, &on_child, NULL);
        sigprocmask(SIG_SETMASK, &original, NULL);
        become(arguments);
    }

    int status = 0;
    /* As a container's first process, this one also has to reap orphans. */
    for (pid_t ended = 0; (ended = waitpid(-1, &status, WNOHANG)) != *pid;) {
        siginfo_t received;
        /* The terminal's signals have already reached the command, which shares this group. Only
         * the session's leader is told of a hang-up. */
        if (ended <= 0 && sigwaitinfo(&passed, &received) > 0 && received.si_signo != SIGCHLD &&
            (received.si_code != SI_KERNEL ||
             (received.si_signo == SIGHUP && getsid(0) == getpid())))
            kill(*pid, received.si_signo);
    }
    return status;
}

void command_end_alike(int wait_status) {
    if (WIFEXITED(wait_status))
        exit(WEXITSTATUS(wait_status));
    int number = WTERMSIG(wait_status);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0}); /* ours must not replace the command's core */
    (void)signal(number, SIG_DFL);
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, number);
    sigprocmask(SIG_UNBLOCK, &only, NULL);
    (void)raise(number);
    exit(128 + number);
}
