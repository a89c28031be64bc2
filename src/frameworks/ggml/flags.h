/* Changes to llama.cpp's settings, as remedies in the words that its user types. */
#pragma once

#include "advice/finding.h"
#include "frameworks/ggml/search.h"

/* Of struct remedy, each with its setting and text; the one that matters most is first. */
GArray *remedies_for(const struct basis *basis, enum lever lever, const struct settings *settings);

/* A draft model's and a projector's needs are not known, so a plan keeps them on the CPU. */
void add_companion_remedies(GArray *remedies, const struct attempt *attempt);

/* What the user calls the setting for an action: -c or n_ctx. */
const char *name_for(enum dialect dialect, enum action action);

/* If the command has the flag's long name, `typed` gets that, so that a check can replace it. */
void spell_as_given(struct library_setting *setting, const struct catalog *catalog);
