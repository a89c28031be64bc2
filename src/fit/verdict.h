/* Decides what one trial shows. */
#pragma once

#include "fit/need.h"
#include "fit/watch.h"

struct evidence {
    enum trial_end end;
    struct sandbox_outcome outcome;
    struct notes *notes;
    struct run *run; /* NULL if the program never used CUDA */
};

enum verdict { FITS, DOES_NOT_FIT, CANNOT_TELL };

struct judgement {
    enum verdict verdict;
    /* Why the trial gave no answer at all, as a sentence; or NULL. The verdict is then CANNOT_TELL.
     */
    const char *error;
    bool is_usage_error;
    struct need need;
    bool is_whole;            /* the need is the whole job's, not only that of the part that ran */
    bool failed_on_host;      /* what it ran out of was pinned memory */
    const char *how_it_ended; /* a sentence */
    GArray *doubts;           /* struct doubt, the grave ones first */
};

struct judgement judge(const struct job *job, const struct evidence *evidence);

const char *verdict_name(enum verdict verdict);
