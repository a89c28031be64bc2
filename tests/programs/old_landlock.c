/* Preloaded, makes the kernel's Landlock seem to be its first version, that of Linux 5.13. */
#include <dlfcn.h>
#include <stdarg.h>

enum { LANDLOCK_CREATE_RULESET = 444, ASK_VERSION = 1, MOST_ARGUMENTS = 6 };

long syscall(long number, ...) {
    long given[MOST_ARGUMENTS];
    va_list arguments;
    va_start(arguments, number);
    for (int i = 0; i < MOST_ARGUMENTS; i++)
        given[i] = va_arg(arguments, long);
    va_end(arguments);
    if (number == LANDLOCK_CREATE_RULESET && (int)given[2] == ASK_VERSION)
        return 1;
    long (*real)(long, ...) = dlsym(RTLD_NEXT, "syscall");
    return real(number, given[0], given[1], given[2], given[3], given[4], given[5]);
}
