/* Refusals whose outcome is not yet known, at most one for each thread, and what becomes of them.
 * Their table needs no lock, so a failure is noticed even once recording has stopped. */
#pragma once

#include "trace/format.h"

struct refusal_figures {
    enum trace_memory memory;
    int device;
    uint64_t bytes;
    uint64_t free_bytes; /* on the device, or UINT64_MAX */
};

void refusals_open(struct refusal_figures figures);

/* This thread has been granted memory. That is recorded if it has the lock. */
void note_recovery(void);

/* An error is on its way to Python code. Returns whether a refusal this recent explains it.
 * `disguise` is what it calls itself if that does not sound like memory, or else empty. */
bool record_raised(uint64_t within_us, const char *disguise);

/* Closes those of a pool's own threads, which its failure explains. */
void refusals_close_on(int device);

bool refusals_own_is_open(void);
bool refusals_any_recent(uint64_t within_us);
/* Even one that its thread has recovered from. */
bool refusals_any_made(uint64_t within_us);
struct refusal_figures refusals_latest(void);

void refusals_forget(void);
