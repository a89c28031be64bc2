/* The run's folder of one trial. */
#pragma once

#include <glib.h>
#include <stdbool.h>

struct trial_folder {
    const char *home;
    /* Where it is while the trial runs: its home, unless that is on a network file system. */
    const char *recorded;
    const char *notes, *scratch; /* in that */
};

/* Makes a new one in the folder of runs. Its paths are absolute and interned. */
bool trial_folder_make(struct trial_folder *folder, GError **error);
/* Leaves only the traces and their reports, at home; or no folder, if there are none. Returns where
 * they are, or NULL. */
const char *trial_folder_finish(const struct trial_folder *folder);
