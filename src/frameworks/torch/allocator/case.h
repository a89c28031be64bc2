/* What is replayed: one device's requests, and the settings that the run had. */
#pragma once

#include "frameworks/torch/allocator/settings.h"
#include "load/process.h"
#include "load/refusals.h"

struct allocator_case {
    const struct process *process;
    int device;
    const struct refusal *failure;      /* where the replay ends; NULL for the trace's end */
    struct allocator_settings settings; /* as recorded */
    enum tie_break ties;
    uint64_t capacity; /* 0 if unknown */
    bool has_feed;     /* without PyTorch's blocks, settings change nothing */
    bool program_sets_cap;
    /* If its fraction is not recorded, `settings` has the least that it can be, and it may allow
     * this many bytes more. */
    uint64_t cap_leeway;
    /* If not 0, this stands throughout for contexts and other processes, in place of the samples.
     */
    uint64_t others;
    bool spares_workspaces; /* a trial goes on without those that do not fit: see workspaces.h */
};

struct allocator_case allocator_case_of(const struct process *process, int device,
                                        const struct refusal *failure);
