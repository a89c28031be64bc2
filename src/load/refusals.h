/* A refused request, with its retries and its outcome. */
#pragma once

#include "load/naming.h"

enum refusal_outcome {
    REFUSAL_OPEN,      /* nothing shows that it mattered */
    REFUSAL_RECOVERED, /* its thread went on to allocate */
    /* The rest are failures. */
    REFUSAL_RAISED, /* it became a Python exception */
    REFUSAL_FATAL,  /* the process ended badly soon after */
    REFUSAL_LAST,   /* the trace stops soon after, with no ending */
    REFUSAL_KILLED, /* the process died inside a pin that the host had no room for */
};

struct refusal {
    struct process *process;
    size_t offset;
    uint64_t time_us;
    struct trace_origin origin;
    enum trace_memory memory;
    uint64_t bytes; /* 0 if the call gives no size */
    struct trace_site site;
    enum refusal_outcome outcome;
    bool survived;        /* it was raised, and the program is seen to have gone on */
    const char *words;    /* of an error's message, where no refused call was seen */
    const char *disguise; /* what the error called itself, if that does not sound like memory */

    unsigned driver_refusals; /* retries included; 0 if a pool refused on its own */
    const char *function;     /* the driver's; NULL if only `words` tell of it */
    uint32_t status;          /* what that returned */
    uint64_t driver_bytes;
    uint64_t first_try;   /* what the driver was first asked for, if the retries shrank; else 0 */
    uint64_t settled_for; /* what it was then granted, if that was a little less; else 0 */
    uint32_t driver_stack;
    const char *driver_hidden_by; /* a preload that kept all the driver's calls out of the trace */

    const struct naming *naming; /* the one that followed it at once, or NULL */
    GArray *offsets;             /* of every record that tells its story */

    const struct pool *pool; /* that gave up; NULL if the program asked the driver itself */
    bool has_totals;         /* and said so, with these */
    uint32_t tensor_shape;   /* of the tensor on whose behalf the driver was asked */
    uint64_t likely_stream;  /* that of its thread's last block */
    size_t pieces_offset;    /* where it began to take pages that it never finished with, or 0 */
    uint64_t pool_allocated, pool_reserved;
    uint64_t pool_limit; /* the most that it may hold, TRACE_UNSTATED_LIMIT, or 0 */
};

static inline bool refusal_is_failure(const struct refusal *refusal) {
    return refusal->outcome >= REFUSAL_RAISED;
}

/* The driver itself could not start. */
static inline bool refusal_is_at_start(const struct refusal *refusal) {
    return g_strcmp0(refusal->function, "cuInit") == 0;
}
