/* Writes each distinct definition once. Needs the session's lock. */
#pragma once

#include "record/session.h"

struct guess {
    const struct definition *definition;
    uint32_t generation;
};

/* Starts a definition, whose fields the caller then encodes. */
struct encoder *intern_begin(enum trace_type type);

/* Returns the definition's number, or 0 once recording has stopped. `guess`, if given, remembers
 * the answer, and saves the hashing when the next definition to use it is the same. */
uint32_t intern_end(struct guess *guess);

void intern_forget(void);
