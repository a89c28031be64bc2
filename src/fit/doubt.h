#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Why an answer may be off. */
struct doubt {
    const char *kind; /* a word for scripts */
    const char *text;
    const char *file; /* NULL if it has no line */
    unsigned line;
    uint64_t bytes_at_stake; /* how much more the job may need for it; 0 if that has no figure */
    bool is_grave;           /* it rules out "fits" */
};
