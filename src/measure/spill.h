/* Under WSL the driver grants more than the card has free, and keeps the rest in the host's RAM. */
#pragma once

#include "scene/inventory.h"

uint64_t spill_most_held(const struct inventory *device);
/* No more than this was on the card. CUDA and Windows take their part first. */
uint64_t spill_room(const struct inventory *device);
uint64_t spill_excess(const struct inventory *device);
/* No sample shows the room if the first allocation was too large, or if others took it later. */
bool filled_unmeasured(const struct usage *usage);
bool has_spilled(const struct inventory *device);

/* The same for a whole trace. It takes only the driver's calls, which are few. */
bool trace_shows_spill(const char *path);
