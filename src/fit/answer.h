/* Runs the trials that a job takes, and picks the one that answers it. */
#pragma once

#include "fit/trial.h"

struct answer {
    const struct job *job;
    struct candidates *candidates;
    GPtrArray *trials; /* struct trial, in the order they ran */
    /* That of the largest value that fits; failing that, the one that came nearest. */
    const struct trial *chosen;
    /* The next value up, if it is not known that it does not fit; or NULL. */
    const struct trial *open_above;
};

/* False if a trial could not be started. */
bool answer_find(struct answer *answer, const struct observer *observer, GError **error);
void answer_clear(struct answer *answer);
