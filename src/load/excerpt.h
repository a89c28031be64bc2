/* As much of a run as bears on one process's trouble, and can be read while someone waits. */
#pragma once

#include "load/glance.h"
#include "load/run.h"

/* A run up to this size is read whole even by a process that is failing. */
#define SMALL_RUN_BYTES (64ULL << 20)

/* What it takes to read all these traces but that of `known`, in bytes. */
uint64_t cost_of_reading(const GPtrArray *glances, const struct process *known);

/* Whether that is more than for a small run. It looks at no more traces than it has to. */
bool run_is_large(const char *folder, const struct process *known);

/* The subject, which is shared and not read again, with those of `glances` that matter to it. All
 * are read if they cost no more than `whole_up_to`. The rest are among the run's `left_out`. */
struct run *excerpt_around(struct process *subject, const GPtrArray *glances, uint64_t whole_up_to);

/* Where the run's main failure is not the subject's, and an excerpt lacks traces, it may lack those
 * that explain that failure. This gives one that is about it, or else NULL. */
struct run *excerpt_for_main_failure(const struct run *excerpt, const struct process *subject,
                                     const GPtrArray *glances);
