#include "sim/notes.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { LONGEST_TEXT = 512, MOST_ALLOWANCES = 64 };

/* One write to a file that is open for appending keeps the lines of several processes apart. */
static bool append_note(const char *kind, const char *text, uint64_t bytes) {
    const char *path = getenv("OOMTRACE_FIT_NOTES");
    if (!path)
        return false;
    char line[2 * LONGEST_TEXT];
    int length = snprintf(
        line, sizeof line,
        "{\"kind\":\"%s\",\"pid\":%d,\"text\":\"%.*s\",\"bytes\":%" PRIu64 "%s}\n", kind, getpid(),
        LONGEST_TEXT, text, bytes, strcmp(kind, "doubt") == 0 ? ",\"grave\":false" : "");
    int saved_errno = errno, fd = open(path, O_WRONLY | O_APPEND | O_CLOEXEC);
    bool written = fd >= 0 && write(fd, line, (size_t)length) == length;
    if (fd >= 0)
        close(fd);
    errno = saved_errno;
    return written;
}

static bool is_largest_so_far(const char *what, uint64_t bytes) {
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    static struct {
        const char *what;
        uint64_t bytes;
    } largest[MOST_ALLOWANCES];
    pthread_mutex_lock(&mutex);
    size_t i = 0;
    while (i + 1 < MOST_ALLOWANCES && largest[i].what && strcmp(largest[i].what, what) != 0)
        i++;
    bool is_largest = bytes > largest[i].bytes;
    if (is_largest) {
        largest[i].what = what;
        largest[i].bytes = bytes;
    }
    pthread_mutex_unlock(&mutex);
    return is_largest;
}

void note_allowance(const char *what, uint64_t bytes) {
    if (is_largest_so_far(what, bytes))
        append_note("allowance", what, bytes);
}

void note_unsupported(const char *format, ...) {
    char text[LONGEST_TEXT];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    if (!append_note("unsupported", text, 0))
        (void)fprintf(stderr, "simulated GPU: %s\n", text);
}

void note_doubt(const char *format, ...) {
    char text[LONGEST_TEXT];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    append_note("doubt", text, 0);
}

bool is_dry_run(void) { return getenv("OOMTRACE_FIT_NOTES"); }
