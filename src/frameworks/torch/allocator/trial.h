/* What a replay is asked, and what it answers. */
#pragma once

#include "frameworks/torch/allocator/case.h"
#include "frameworks/torch/allocator/doubts.h"

struct allocator_trial {
    struct allocator_settings settings;
    uint64_t capacity;

    /* The rest is the result. */
    bool fits;    /* every request up to the failure, and the failed one too */
    bool certain; /* no doubt is large enough to overturn `fits` */
    unsigned doubts;
    /* If it fits: the room left once the failed request is placed and the cache flushed. With no
     * failure, the least room that there ever was. If it is certain, `error_above` is taken off. */
    uint64_t margin;
    /* If not: what the first request that does not fit lacks after a flush. */
    uint64_t shortfall;
    struct {
        bool early;   /* it comes before the recorded failure */
        bool outside; /* a library makes it, straight to the driver */
        uint64_t bytes, time_us;
        struct trace_site site;
    } stop;
    uint64_t peak_reserved;            /* as torch.cuda.max_memory_reserved() */
    uint64_t peak_low, peak_high;      /* its bounds, given the doubts */
    uint64_t peak_total;               /* on the card, with libraries and other processes */
    uint64_t error_below, error_above; /* how much less or more memory it may really need */
    uint64_t kept_back;                /* the part of `error_above` that is the driver's slack */
    unsigned retries;
    unsigned workspaces_refused; /* kinds that it did without */
};

/* What really happened, and how closely the model follows it under the recorded settings. */
struct allocator_match {
    bool exact; /* the same reserved bytes after every request, and the same refusals */
    unsigned doubts;
    uint64_t requests, matched;
    uint64_t most_under, most_over; /* the model's largest errors in reserved bytes */
    uint64_t peak_reserved, peak_total;
    uint64_t
        least_card; /* no smaller card holds the tensors, the failed one included, and the rest */
    /* Where the blocks were most, workspaces aside if they are spared. An offset of 0 means never.
     */
    size_t fullest_offset;
    uint64_t fullest_us, fullest_bytes;
    /* Of the failed request. */
    uint64_t shortfall;
    uint64_t largest_hole; /* on its stream, in its size class, and not seen to be private */
    /* Idle memory that other settings might not free, since PyTorch did not list its pools. */
    uint64_t maybe_private;
};

/* The recorded settings on the recorded card, for the caller to change. */
static inline struct allocator_trial allocator_trial_of(const struct allocator_case *setup) {
    return (struct allocator_trial){.settings = setup->settings, .capacity = setup->capacity};
}
