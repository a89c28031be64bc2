/* Where an event happened, and for which tensor. */
#pragma once

#include "record/events/pending_tensor.h"
#include "trace/encoder.h"

/* Unwinding is the main cost, and a small block's Python stack says enough. */
enum { MIN_UNWOUND_BLOCK = 1 << 20 };

/* Does the work that cannot be done under the session's lock, then takes it or returns false. */
bool lock_with_site(struct trace_site *site, uint64_t bytes, enum tensor_fit fit,
                    bool always_unwind);
/* The same, with the caller's NATIVE_STACK_ANCHOR. */
bool lock_with_site_from(const uintptr_t *anchor, struct trace_site *site, uint64_t bytes,
                         enum tensor_fit fit, bool always_unwind);

/* For a thread that already has the lock of a session that is recording. Returns false, with the
 * tensor still pending, if there is work that cannot be done under it. */
bool find_site_under_lock(const uintptr_t *anchor, struct trace_site *site, uint64_t bytes,
                          enum tensor_fit fit, bool always_unwind);

static inline void encode_site(struct encoder *fields, struct trace_site site) {
    encode_numbers(fields, NUMBERS(site.shape, site.python_stack, site.native_stack));
}
