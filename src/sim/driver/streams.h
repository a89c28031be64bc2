/* The simulated driver's streams. */
#pragma once

#include <cuda.h>
#include <stdbool.h>

#pragma GCC visibility push(hidden)

struct CUstream_st {
    int device, priority;
    bool is_created; /* not a default one */
    CUgraph capture; /* null unless it is capturing */
    CUstream next;
};

CUresult find_stream(CUstream *stream);

/* Takes every stream out of this capture. */
void streams_leave(CUgraph capture);

/* Fails, and spoils the capture, if the stream is in one. */
CUresult uncapturable_error(CUstream stream);
CUresult spoiled_error(CUstream stream);
/* Why the stream cannot take work, or CUDA_SUCCESS. */
CUresult work_error(CUstream stream);

#pragma GCC visibility pop
