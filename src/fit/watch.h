/* Follows a trial while it runs, and decides when it has shown enough. */
#pragma once

#include "fit/job.h"
#include "fit/notes.h"
#include "fit/sandbox/sandbox.h"
#include "load/process.h"

#include <signal.h>

enum trial_end {
    END_OF_PROGRAM,
    END_SETTLED,   /* its peak will rise no more */
    END_PAST_CARD, /* it does not fit, and would not settle */
    END_OF_TIME,
    END_REFUSED,     /* it needs what is not modelled, or a setting is wrong */
    END_INTERRUPTED, /* by the user */
};

struct observer {
    void (*show_progress)(const char *text);
    const volatile sig_atomic_t *is_interrupted;
};

/* Returns when the program has ended, or should be stopped. `folder` has its traces. */
enum trial_end watch_trial(const struct job *job, struct sandbox *sandbox, struct notes *notes,
                           const char *folder, const struct observer *observer);

/* By its framework's word, as a server that has loaded its model. */
bool only_waits(const struct process *process);
