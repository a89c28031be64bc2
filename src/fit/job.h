/* What oomtrace-fit is asked. */
#pragma once

#include "gpus/models.h"

#include <glib.h>

struct assignment {
    const char *name, *value;
};

struct job {
    char **command;
    struct gpu_model gpu;
    unsigned gpu_count;
    GArray *settings;      /* struct assignment */
    int64_t time_limit_us; /* for each trial */
    bool has_hard_limit;   /* the card refuses what does not fit, as a real one does */
    bool allow_network, no_protection;
    int output_fd, error_fd; /* for the program */
};

/* The values that --try gives a name. */
struct candidates {
    const char *name;  /* NULL without --try */
    GPtrArray *listed; /* of texts; NULL for a range */
    uint64_t first;    /* of a range */
    uint64_t count;
    bool are_numbers; /* in rising order, and a larger one is taken to need more */
};
