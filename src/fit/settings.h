/* Carries the names that --set and --try give to the program. */
#pragma once

#include "fit/job.h"
#include "fit/notes.h"

/* Whether a word of the command has {NAME}. A shell's ${NAME} is none. */
bool has_placeholder(char *const *command, const char *name);
/* For g_strfreev. */
char **command_with(const struct job *job);
/* Takes the environment over, and returns it with the settings that are not placeholders. */
char **environment_with_settings(char **environment, const struct job *job);

enum uptake {
    SETTING_TAKEN,
    SETTING_UNSEEN, /* it looks like a variable, which code outside Python may have read */
    SETTING_IGNORED,
};
enum uptake uptake_of(const struct job *job, const struct notes *notes, const char *name);
