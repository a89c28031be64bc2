/* The text report's sections on one device, or on pinned memory. */
#pragma once

#include "output/report.h"
#include "output/screen.h"

struct ledger_line {
    const char *name;
    uint64_t bytes;    /* or UNKNOWN_BYTES */
    const char *note;  /* may be empty */
    const char *brief; /* what a summary has to keep of the note, or NULL */
};

/* An array of struct ledger_line. */
GArray *ledger_lines_of(const struct process_state *state, const struct inventory *inventory);

void put_inventory(struct screen *screen, const struct scene *scene,
                   const struct process_state *state, const struct inventory *inventory,
                   struct report_options options);
