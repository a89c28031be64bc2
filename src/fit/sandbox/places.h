/* Works out where a program is likely to write, and what is mounted. */
#pragma once

#include "fit/sandbox/plan.h"

/* Fills the plan's places and mounts. False, with errno, if the mounts cannot be read. */
bool places_find(struct plan *plan);
