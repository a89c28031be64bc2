/* Bounds on what the processes of one card hold together. `users` holds struct card_user. */
#pragma once

#include "scene/cards.h"

struct neighbours {
    uint64_t bytes;
    unsigned count;
};

/* The most that the card's other users can hold while this one lives. Each counts at its peak,
 * with its cache, which it does not give back for another's sake. */
struct neighbours most_beside(const struct card_user *subject, const GArray *users,
                              uint64_t context);

/* The most that they are known to have had in use at one moment, contexts included. */
uint64_t most_seen_together(const GArray *users, uint64_t context);
