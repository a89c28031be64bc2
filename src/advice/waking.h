/* What holds a card on which sleeping memory is to wake, and how to make room there. */
#pragma once

#include "advice/room.h"

struct sleepers {
    uint64_t asleep;
    uint64_t woken; /* in use, and sleeps and wakes with the rest */
    uint64_t never_asleep;
    const struct allocation *largest_never_asleep;
};

struct sleepers sleepers_of(const struct analysis *analysis);

const char *phrase_waking(const struct sleepers *sleepers, const struct shortage *shortage);
/* From the process's other memory, and from other processes. */
void advise_making_room_to_wake(struct analysis *analysis, const struct sleepers *sleepers,
                                const struct shortage *shortage, struct finding *finding);
