#include "sim/driver/entry.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static CUresult sticky;

pthread_mutex_t *lock_driver(void) {
    pthread_mutex_lock(&mutex);
    return &mutex;
}

void unlock_driver(pthread_mutex_t **held) { pthread_mutex_unlock(*held); }

void unlock_driver_for_now(void) { pthread_mutex_unlock(&mutex); }

/* The codes for which cuda.h says that the process must be restarted. */
static bool is_sticky(long code) {
    static const int codes[] = {226, 700, 702, 710, 714, 715, 716, 717, 718, 719, 721, 810, 911};
    for (size_t i = 0; i < sizeof codes / sizeof *codes; i++)
        if (codes[i] == code)
            return true;
    return false;
}

CUresult sticky_error(void) { return sticky; }

CUresult injected_error(const char *function) {
    static long calls;
    const char *rule = getenv("SIMGPU_FAIL") ?: "";
    size_t length = strlen(function);
    if (strncmp(rule, function, length) != 0 || rule[length] != ':')
        return CUDA_SUCCESS;
    char *rest = NULL;
    if (++calls != strtol(rule + length + 1, &rest, 10))
        return CUDA_SUCCESS;
    long code = strtol(rest + 1, NULL, 10);
    if (code < 0)
        (void)raise((int)-code);
    if (is_sticky(code))
        sticky = (CUresult)code;
    return (CUresult)code;
}
