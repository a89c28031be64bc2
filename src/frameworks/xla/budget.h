/* What JAX needed on one card when its pool refused a request, and what it could have had. */
#pragma once

#include "measure/shortage.h"

/* The executable that failed. Sizes are for one device. */
struct xla_step {
    const char *name; /* NULL if the request was no step's */
    uint64_t arguments, outputs, temporaries;
    uint64_t aliased;   /* the outputs that were to take the place of donated arguments */
    uint64_t donatable; /* the other arguments that have an output of their own shape */
};

enum obstacle {
    OBSTACLE_CARD,   /* even all of it would be too little */
    OBSTACLE_LIMIT,  /* the pool's */
    OBSTACLE_PIECES, /* the pool has the room, but not in one piece */
};

struct budget {
    bool is_known; /* nothing else is set unless the card's free memory is */
    enum obstacle obstacle;
    struct xla_step step;
    bool is_compilation, is_transfer;
    bool is_past; /* the failure was seen only after its dispatch had returned */
    bool was_refused_temporaries;

    uint64_t in_use; /* before the work */
    uint64_t extra;  /* all that the work adds, of which the refused request is a part */
    uint64_t need;   /* the two together */
    bool is_whole;   /* otherwise the work adds at least that */

    bool has_arena; /* XLA's own allocator; the others take each array from the driver */
    bool preallocates;
    uint64_t reserved, largest_hole; /* the latter is 0 if unknown */
    uint64_t room;                   /* the most that the pool could have on this card */
    uint64_t ceiling;                /* that it can count on as it is set up; at most `room` */
    uint64_t lacks; /* what has to go for the work to fit with no change of settings */
};

struct budget budget_of(const struct analysis *analysis);

/* The least fraction that holds so much, and the greatest that is safe if that is more. */
double least_fraction(const struct analysis *analysis, uint64_t bytes);
double roomy_fraction(const struct analysis *analysis, const struct budget *budget, uint64_t bytes);

bool xla_measure_shortage(struct analysis *analysis, struct shortage *shortage);
