/* The processes of a run that are on one card at the scene's moment. */
#pragma once

#include "model/scene.h"

struct tenant {
    const struct process_state *state;
    const struct holdings *device;
    uint64_t bytes; /* with its context, which is an estimate where NVML gives no figure */
};

/* Whether it is on the lead's host, and not known to have ended by the scene's moment. */
bool is_neighbour(const struct scene *scene, const struct process *process);

/* An array of struct tenant for the card that the scene leads with. Its own process is first. */
GArray *tenants_of(const struct scene *scene);

/* A scene made from one trace, or on one node, may lack processes of its own run. */
bool run_has_pid(const struct scene *scene, uint32_t pid);
bool scene_lacks_ranks(const struct scene *scene);
