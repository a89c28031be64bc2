/* Reads what a trial's processes say of themselves. docs/internals/fit.md has the format. */
#pragma once

#include "fit/doubt.h"

#include <glib.h>
#include <stdio.h>

/* All text here is interned. */
struct allowance {
    const char *what;
    uint64_t bytes;
};

struct stage {
    const char *name;
    uint64_t start_ns; /* by CLOCK_MONOTONIC */
};

struct process_notes {
    uint32_t pid;
    bool computes_values;
    GArray *stages; /* struct stage, in order; empty if it has told no progress */
    GPtrArray *seen, *unsettled, *missed;
};

struct notes {
    FILE *file;
    GPtrArray *processes; /* struct process_notes */
    GArray *allowances, *doubts;
    GPtrArray *blocked, *settings_taken;
    GHashTable *suggestions;                 /* a field's name, by the setting that nearly has it */
    const char *unsupported, *wrong_setting; /* the first of each, or NULL */
    struct stage latest_stage;
};

/* Creates the file. NULL, with errno set, if it cannot. */
struct notes *notes_create(const char *path);
/* Takes in the lines that have been added. */
void notes_catch_up(struct notes *notes);
void notes_free(struct notes *notes);

/* NULL if it has written none. */
const struct process_notes *notes_of(const struct notes *notes, uint32_t pid);
bool has_settled(const struct process_notes *process);
/* NULL if that is not known. */
const char *stage_at(const struct process_notes *process, uint64_t time_ns);
