#include "record/process/notice.h"

#include "record/process/escape.h"
#include "record/process/startup.h"

#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static void unblock(void *signals) { pthread_sigmask(SIG_UNBLOCK, signals, NULL); }

/* A closed pipe or a file-size limit must not kill the program on our account. Other signals stay
 * open, since the write may wait for ever. */
static void write_without_signals(const char *line, size_t length) {
    static const int FATAL[] = {SIGPIPE, SIGXFSZ};
    sigset_t fatal, blocked, newly_blocked;
    sigemptyset(&fatal);
    sigemptyset(&newly_blocked);
    pthread_sigmask(SIG_BLOCK, NULL, &blocked);
    for (size_t i = 0; i < sizeof FATAL / sizeof *FATAL; i++) {
        sigaddset(&fatal, FATAL[i]);
        if (!sigismember(&blocked, FATAL[i]))
            sigaddset(&newly_blocked, FATAL[i]);
    }
    UNDO_ON_LEAVING(unblock, &newly_blocked);
    pthread_sigmask(SIG_BLOCK, &fatal, NULL);
    if (write(STDERR_FILENO, line, length) < 0 && (errno == EPIPE || errno == EFBIG))
        sigtimedwait(&fatal, NULL, &(struct timespec){0});
}

void notice(const char *format, ...) {
    int saved_errno = errno;
    char line[PATH_MAX] = "oomtrace: ";
    size_t length = strlen(line);
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(line + length, sizeof line - length, format, arguments);
    va_end(arguments);
    for (; line[length]; length++)
        if ((unsigned char)line[length] < ' ')
            line[length] = '?';
    line[length++] = '\n';
    if (startup()->has_stderr)
        write_without_signals(line, length);
    errno = saved_errno;
}
