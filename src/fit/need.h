/* What a trial's traces say that the job needs, on its fullest card. */
#pragma once

#include "gpus/models.h"
#include "load/run.h"
#include "tensors/role.h"

/* What is on that card when its tensors are at their peak. With `gaps` these add up to the need. */
struct peak {
    size_t offset; /* of its record; 0 if nothing was ever on the card */
    uint64_t time_us;
    uint64_t time_ns; /* the same, by CLOCK_MONOTONIC */
    uint64_t roles[ROLE_COUNT];
    uint64_t libraries, context, other_processes;
    uint64_t gaps;    /* between tensors, which no flush of the cache gives back */
    const char *line; /* that made the most of it, or NULL */
    uint64_t line_bytes;
};

struct need {
    uint64_t bytes; /* the smallest card for all that was recorded; 0 if no card was used */
    bool fits;
    const char *uncertainty; /* why `fits` may be wrong, as a sentence; or NULL */
    bool lacks_workspaces;   /* on this card, some convolutions have to do without */
    bool has_pool;
    uint64_t peak_allocated, peak_reserved; /* as PyTorch counts them */
    uint32_t pid;
    const char *rank; /* or NULL */
    int device;
    unsigned cards_used;
    unsigned neighbours; /* the most other processes that were on its card at once */
    uint64_t pinned;     /* the sum of each process's peak */
    struct peak peak;
};

/* `failure` is the one that ended the run, or NULL. Its text is interned. */
struct need need_of(const struct run *run, const struct gpu_model *gpu,
                    const struct refusal *failure);

/* Its highest peak on any one card, so far; 0 if it has had no memory on one. */
uint64_t most_in_use_by(const struct process *process);

/* The smallest listed card that has room for it, allowing for its own context; or NULL. */
const struct gpu_model *smallest_model_for(const struct need *need, const struct gpu_model *tried);
