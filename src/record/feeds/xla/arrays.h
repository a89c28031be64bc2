/* The arrays that are live, each of which is a block in the trace. An array here is one device's
 * part of one of JAX's. */
#pragma once

#include "record/core/origin.h"
#include "record/feeds/xla/executables.h"

#define XLA_POOL ((struct pool_id){TRACE_FRAMEWORK_XLA, NULL})

struct array {
    uint64_t block; /* its number in the trace, or 0 if it has no memory on a card */
    int device;
    uint64_t bytes, likeness;
    uint64_t step;  /* the number of the one whose error it would share, or 0 */
    bool is_copy;   /* which has its memory even then */
    bool has_error; /* in place of a value */
};

/* All zeros for one that is not known, such as a view of another library's memory. */
struct array array_of(pjrt_buffer *buffer);

/* `source` is what it was copied from, or zeros. */
void arrays_add(pjrt_buffer *buffer, struct array source);
/* The step's temporaries are a block too, for as long as that takes. */
void arrays_add_outputs(pjrt_buffer *const *buffers, const struct executable *executable,
                        int device, uint64_t step);
/* They never had memory. */
void arrays_add_errors(pjrt_buffer *const *buffers, size_t count);
/* So it turns out of these. */
void arrays_fail_outputs_of(uint64_t step);

void arrays_remove(pjrt_buffer *buffer);
