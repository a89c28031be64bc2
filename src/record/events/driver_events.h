/* Records of driver calls and their errors. */
#pragma once

#include "trace/format.h"

#include <cuda.h>

struct driver_call {
    enum trace_api api;
    enum trace_memory memory; /* what the call takes; MEMORY_NONE if it takes nothing */
    const int *named_device;  /* NULL when the device is the current context's */
    uint64_t address;
    uint64_t bytes;
    uint64_t handle;
    const CUstream *stream; /* NULL if the call has none */
    /* Set by record_call. A handler may correct `memory` and `device` before the return. */
    bool recorded; /* or at least followed to its outcome */
    int device;
    uint64_t stream_handle;
    uint64_t granted; /* set by the handler if it differs from `bytes` */
};

/* A call is noted before it is made, because the process can be killed inside it. */
void record_call(struct driver_call *call);
CUresult record_return(const struct driver_call *call, CUresult status, uint64_t output);

/* For a feed that has nothing to do until a card refuses memory. It is called under a hook guard,
 * without the session's lock. */
void driver_events_tell_of_refusals(void (*listener)(void));

/* A call that is watched only for its result has failed. */
void record_error(const char *function, CUresult status);

/* These words of an error's message are the only sign of a refusal. */
void record_unseen_refusal(const char *words, enum trace_error_source source);

bool sticky_error_was_seen(void);
