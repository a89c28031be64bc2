#include "cli/terminal.h"

#include "report/page.h"

#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

bool wants_colour(int fd) {
    const char *no_colour = g_getenv("NO_COLOR");
    return isatty(fd) && !(no_colour && *no_colour) && g_strcmp0(g_getenv("TERM"), "dumb") != 0;
}

void say(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *safe = printable(text);
    (void)fprintf(stderr, "%s\n", safe);
}
