/* What each way of finding growth gives. */
#pragma once

#include "measure/analysis.h"

/* A stack whose live bytes have risen. */
struct leak {
    struct trace_site site;
    uint64_t gained;   /* while they were watched */
    uint64_t piled;    /* that earlier work left */
    GPtrArray *blocks; /* struct allocation: all that are live, oldest first; never none */
};

/* How a rise has gone in time. */
struct pace {
    uint64_t began_us, latest_us; /* its first gain, and its last */
    uint64_t widest_gap_us;       /* between two gains, a pause or two aside */
    uint64_t span_us;             /* without those pauses */
    double per_second;            /* bytes; 0 if the rise was not timed */
    double fading;                /* what each third of it gains, against the third before */
    uint64_t last_third;          /* bytes */
    uint64_t step;                /* what the program takes at times, beyond what it has now */
    bool has_work_between;        /* other memory has come and gone meanwhile */
};

struct rise {
    GArray *leaks; /* struct leak, most gained first; NULL if there is no such rise */
    uint64_t each; /* for each repetition; 0 if unknown */
    uint64_t piled;
    uint64_t rounding; /* what the driver takes beyond that */
    uint64_t turns;    /* in which it gained; 0 if unknown */
    uint64_t began;    /* which of the program's repetitions that was, from 1; 0 if unknown */
    bool swells;       /* nothing old is left of the first leak: one block replaces another */
    struct pace pace;
};

/* A struct leak for each stack with live blocks of a pool's, or else with live allocations of the
 * driver's, in the order of their oldest. They have gained nothing yet. The analysis owns them. */
GArray *leak_candidates(struct analysis *analysis, bool in_pool);

/* Drops the candidates that gained nothing, and ranks and adds up the rest. */
struct rise rise_from(const struct analysis *analysis, GArray *candidates);

static inline const struct allocation *leak_oldest(const struct leak *leak) {
    return leak->blocks->pdata[0];
}

static inline const struct allocation *leak_newest(const struct leak *leak) {
    return leak->blocks->pdata[leak->blocks->len - 1];
}

static inline const struct leak *top_leak(const struct rise *rise) {
    return &g_array_index(rise->leaks, struct leak, 0);
}

uint64_t leak_live(const struct leak *leak);
/* That of its oldest block, or else a container's: a small trace has no room for every name. */
struct holder leak_holder(const struct analysis *analysis, const struct leak *leak);
bool is_refused_stack(const struct analysis *analysis, struct trace_site site);
