/* What vLLM was doing at a failure, which stacks and an error's words alone tell. */
#pragma once

#include "load/process.h"

enum phase {
    PHASE_NONE, /* the failure is outside its workers' code */
    PHASE_STARTING,
    PHASE_LOADING,
    PHASE_PROFILING,
    PHASE_MAKING_CACHE,
    PHASE_WARMING_UP,
    PHASE_CAPTURING,
    PHASE_SERVING,
    PHASE_WAKING,
    /* It declined to start, and no request was refused. */
    PHASE_CHECKING_FREE,
    PHASE_CHECKING_CACHE,
};

bool is_in_worker(const struct process *process, struct trace_site site);
enum phase phase_at(const struct refusal *failure);

static inline bool phase_is_check(enum phase phase) { return phase >= PHASE_CHECKING_FREE; }

/* Whether the request was for logits, one row for each sequence, and not for a step's tokens. */
bool is_for_sampling(const struct refusal *failure);
