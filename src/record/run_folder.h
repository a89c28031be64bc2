#pragma once

#include <limits.h>
#include <stdbool.h>

/* Finds or makes the folder of this process's run. Returns 0 or an errno value; `path` names the
 * folder either way. */
int run_folder_make(char path[PATH_MAX], bool *is_unnamed);
