/* Chooses which value to try next, to find the largest that fits in few trials. */
#pragma once

#include "fit/job.h"

struct probe {
    uint64_t index; /* among the candidates */
    uint64_t needs; /* 0 if the trial gave no figure */
    bool fits;
};

/* Interned. */
const char *candidate_text(const struct candidates *candidates, uint64_t index);

/* `probes` holds a struct probe for each trial so far. False once the search is over. */
bool next_candidate(const struct candidates *candidates, const GArray *probes, uint64_t capacity,
                    uint64_t *index);
