/* Decides when the analyser should look for a leak, which it does in the background. A look is
 * worth it only once the program has more blocks, a larger one or a fuller card than it has had of
 * late. */
#pragma once

#include "record/core/session.h"

/* The session's lock covers these. */
struct lookout_tally {
    int64_t live;      /* blocks and allocations */
    int64_t most_live; /* this and the next are since the last tick */
    uint64_t largest;
    uint64_t next_tick_us;
};
extern struct lookout_tally lookout_tally;

/* These two need the lock. The first returns whether to call lookout_tick after the unlock. */
static inline bool lookout_see_allocation(uint64_t bytes) {
    if (bytes > lookout_tally.largest)
        lookout_tally.largest = bytes;
    if (++lookout_tally.live > lookout_tally.most_live)
        lookout_tally.most_live = lookout_tally.live;
    return session_time_us() >= lookout_tally.next_tick_us;
}

static inline void lookout_see_free(void) { lookout_tally.live--; }

/* The driver has granted memory there. It needs no lock. */
void lookout_see_grant(int device);

/* Call it under a hook guard. */
void lookout_tick(void);

void lookout_forget(void);
