/* The oomtrace-fit command that tries a plan. */
#pragma once

#include "advice/finding.h"
#include "measure/analysis.h"

/* The `place` of a setting that is a flag of the process's own command. */
#define ON_COMMAND_LINE "the command line"

/* The process's job as it can be pasted into a shell, with its secrets masked. NULL if no command
 * would run it again, as for a notebook, a worker, or a rank whose launcher is not known. */
const char *job_command(const struct process *process);

/* For the remedies that are in the finding's plan. NULL if there is no job_command, or no card. */
const char *check_command(struct analysis *analysis, const struct finding *finding);
/* The same on another card, named as for --gpu; NULL is the card that it had. */
const char *check_command_on(struct analysis *analysis, const struct finding *finding,
                             const char *card);
/* Whether that command leaves some of those remedies for the user to make first. */
bool check_needs_edit(const struct analysis *analysis, const struct finding *finding);
