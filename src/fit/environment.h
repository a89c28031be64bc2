/* The variables that put a program on the simulated card. */
#pragma once

#include "fit/folder.h"
#include "fit/job.h"

/* For g_strfreev. NULL if a part of the installation is missing. */
char **trial_environment(const struct job *job, const struct trial_folder *folder, GError **error);
