/* One trial as it is replayed. */
#pragma once

#include "frameworks/torch/allocator/cache.h"
#include "frameworks/torch/allocator/feed.h"
#include "frameworks/torch/allocator/trial.h"

struct runner {
    struct allocator_trial *trial;
    struct cache *cache;
    uint64_t libraries;
    uint64_t least_room;
    uint64_t peak_with_custom;
    GHashTable *refused_workspaces; /* a set of their keys, or NULL */
};

struct runner runner_start(struct allocator_trial *trial, enum tie_break ties);
void runner_finish(struct runner *runner, bool had_failure);

/* These do nothing once a request has not fitted. */
void runner_see_outside(struct runner *runner, const struct step *step);
struct span *runner_take(struct runner *runner, const struct step *step,
                         struct cache_request *request);
/* NULL if it is refused, which ends nothing. */
struct span *runner_take_workspace(struct runner *runner, const struct step *step,
                                   struct cache_request *request, uint64_t key);
/* A request that the recorded run was refused, and got past. */
void runner_try(struct runner *runner, const struct step *step, struct cache_request *request);
/* The failure, where it was a library's. */
void runner_take_outside(struct runner *runner, const struct step *step,
                         const struct refusal *failure);

uint64_t runner_room(const struct runner *runner, const struct step *step);
/* What is left under the card's size and the cap, if the cache is flushed. */
uint64_t runner_margin(const struct runner *runner, const struct step *step);
