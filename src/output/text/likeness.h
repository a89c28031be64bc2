/* Sorts a run's processes into groups that a reader need not tell apart. */
#pragma once

#include "scene/scene.h"

/* The processes of a group stand alike, use as many devices, and hold about as much. */
struct group {
    GPtrArray *states; /* struct process_state, by rank; the scene's lead is first in its own */
    uint64_t least_held, most_held, least_peak, most_peak;
    uint64_t size;
};

/* An array of struct group, largest first. The more the processes differ, the looser "about" gets,
 * so that there are few groups. */
GArray *groups_in(const struct scene *scene);

/* As in "ranks 0-2, 4-511". A long list is cut short. */
const char *phrase_members(const struct group *group);
