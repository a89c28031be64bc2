#pragma once

#include <errno.h>

/* Why recording cannot go on, as an errno value and in words. The error is 0 if all is well. */
struct trouble {
    int error;
    const char *reason;
};

#define NO_TROUBLE ((struct trouble){0})
#define EMPTIED ((struct trouble){ESTALE, "something has emptied it"})
