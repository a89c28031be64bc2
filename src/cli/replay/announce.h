/* The tasks that report on a process's trouble, with as much of its run as there is time for. */
#pragma once

#include "load/run.h"

struct task {
    const struct run *run; /* of the one process */
    struct process *process;
    const char *folder; /* the run's */
};

/* Prints the process's own screen, and then saves the run's reports. */
bool announce(const struct task *task);
/* Saves them again, for failures that the program has caught since. */
bool refresh(const struct task *task);
