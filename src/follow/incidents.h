/* Failures and errors, in a form that outlasts the traces that told of them. */
#pragma once

#include "load/filter.h"

enum { MOST_INCIDENTS = 16 };

struct incident {
    uint64_t wall_us; /* since 1970 */
    uint32_t pid;
    char *run, *host, *rank, *place; /* the host and the rank may be NULL */
    int where;
    uint32_t error; /* the status of a sticky error; 0 in a failure, which the rest describes */
    enum trace_memory memory;
    uint64_t bytes; /* 0 if unknown */
    bool survived;
};

/* An array of struct incident. It has the latest MOST_INCIDENTS, oldest first. */
GArray *incidents_new(void);
void incidents_add_all(GArray *incidents, const GArray *more);

/* Makes them those of the process that pass the filter, with any that compaction has since dropped.
 * Returns how many failures it has had in all. */
uint64_t incidents_update(GArray *incidents, const struct process *process,
                          const struct filter *filter);

/* The name of the folder of its trace, for g_free. */
char *run_name_of(const struct process *process);
