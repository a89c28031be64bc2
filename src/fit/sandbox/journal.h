/* What guards/journal.py tells the sandbox, through a file in the kept folder. */
#pragma once

#include "fit/sandbox/plan.h"

struct journal {
    GHashTable *downloads; /* from a real path to its stamp, as it was when it arrived */
    bool lacked_network;   /* a Python died of that */
    bool was_refused;      /* a Python died of a write that the sandbox could not take */
};

void journal_open(struct plan *plan);
struct journal journal_read(const struct plan *plan);
/* Whether a file with this status is what was downloaded to that path, unchanged. */
bool journal_vouches_for(const struct journal *journal, const char *path,
                         const struct stat *status);
void journal_remove(const struct plan *plan);
