/* Completes the sidecar of a trace, while the job's binaries and sources are within reach. */
#pragma once

#include "load/run.h"

void save_symbols(const struct process *process);

/* For the processes of this host, which may yet be killed, or have been. */
void save_symbols_of_host(const struct run *run);

/* For these paths, of which only the outlines are read. */
void save_symbols_of_traces(const GPtrArray *paths);

/* For what a kill left unsaved, on any host that has the files. A trace that was renamed is
 * someone's own copy, and gets no file put beside it. */
void save_symbols_on_replay(const struct run *run);
