/* One dry run of the program. */
#pragma once

#include "fit/verdict.h"
#include "fit/watch.h"

struct trial {
    const char *value;  /* that --try gave it, or NULL */
    const char *folder; /* of its traces; NULL if it left none */
    int64_t length_us;
    struct evidence evidence;
    struct judgement judgement;
};

/* NULL if it could not be started. */
struct trial *trial_run(const struct job *job, const struct observer *observer, GError **error);
void trial_free(struct trial *trial);
