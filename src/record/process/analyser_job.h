/* What it takes to run `oomtrace-replay COMMAND TRACE HOME` as a hidden child. */
#pragma once

#include "record/process/hidden_child.h"

#include <limits.h>

enum { MAX_JOB_VARIABLES = 4096 };

/* It is too large for a signal handler's stack, so it is mapped. */
struct analyser_job {
    struct hidden_child child;
    char given[2 * PATH_MAX], library[PATH_MAX], program[2 * PATH_MAX];
    const char *arguments[5];
    char *environment[MAX_JOB_VARIABLES + 1];
};

/* Finds the analyser relative to this library. Uses the loader. */
void analyser_locate(void);

/* For a job that is all zeros. `home` may be NULL. Takes no lock and no heap memory. */
bool analyser_job_prepare(struct analyser_job *job, const char *command, const char *trace,
                          const char *home);
