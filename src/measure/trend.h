/* Whether a process that has not failed is filling a device, and how long that leaves it. The
 * report, the traced program's warning and the live view all take their verdict from here. */
#pragma once

#include "measure/leak.h"

#define UNKNOWN_TIME UINT64_MAX

enum trend_level {
    TREND_STEADY,   /* nothing notable piles up, and the rest of the trend is zero */
    TREND_SLIGHT,   /* too little, or for too short a time, to speak of */
    TREND_GROWING,  /* the verdict `growth` */
    TREND_PRESSING, /* that, and so far on that the program should say so */
};

struct trend {
    enum trend_level level;
    struct trace_site site; /* of the stack that gains most */
    uint64_t piled;         /* by all the stacks that gain */
    double per_second;      /* bytes */
    uint64_t limit;         /* the card's capacity, or else the size or the cap of a pool */
    bool is_pools_limit;
    uint64_t room;    /* what can still pile up beside the program's own work */
    uint64_t left_us; /* until that is gone; UNKNOWN_TIME if the program has paused */
    double ripeness;  /* the pile against the one that is pressing, which is 1 */

    bool is_in_past; /* the trace goes on beyond the time that was asked for */

    struct rise rise;
    struct analysis *analysis; /* of the moment that was judged; it has no scene */
};

/* At a time of the process's own, or with UNKNOWN_TIME as far as it has been read. One that is over
 * is judged as it was at its last request, before it cleared up. This replays the trace, and up to
 * twice more where blocks of many ages pile up. Free it before the process next catches up. */
struct trend *trend_new(const struct process *process, int device, uint64_t time_us);
void trend_free(struct trend *trend);
