/* The simulated driver's stream capture, and the calls that it forbids. */
#include "sim/driver/capture.h"

#include "sim/driver/entry.h"
#include "sim/driver/nodes.h"
#include "sim/driver/streams.h"

#include <stdlib.h>

static CUgraph captures;
static __thread CUstreamCaptureMode thread_mode;

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode) {
    CUstreamCaptureMode previous = thread_mode;
    thread_mode = *mode;
    *mode = previous;
    return CUDA_SUCCESS;
}

static bool binds_this_thread(CUgraph capture) {
    return capture->mode != CU_STREAM_CAPTURE_MODE_RELAXED &&
           pthread_equal(capture->thread, pthread_self());
}

/* This is the strictest reading, so that what is safe here is safe on any driver. */
CUresult unsafe_call_error(void) {
    CUresult error = CUDA_SUCCESS;
    if (thread_mode == CU_STREAM_CAPTURE_MODE_RELAXED)
        return error;
    for (CUgraph capture = captures; capture; capture = capture->next_capture)
        if (capture->mode == CU_STREAM_CAPTURE_MODE_GLOBAL || binds_this_thread(capture)) {
            capture->spoiled = true;
            error = CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
        }
    return error;
}

CUgraph capture_with_id(uint64_t id) {
    CUgraph capture = captures;
    while (capture && capture->id != id)
        capture = capture->next_capture;
    return capture;
}

static CUresult begin(CUstream stream, CUstreamCaptureMode mode) {
    static uint64_t count;
    if (!stream || stream == CU_STREAM_LEGACY)
        return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
    TRY(find_stream(&stream));
    if (stream->capture)
        return CUDA_ERROR_ILLEGAL_STATE;
    CUgraph capture = malloc(sizeof *capture);
    *capture = (struct CUgraph_st){.references = 1,
                                   .id = ++count,
                                   .thread = pthread_self(),
                                   .mode = mode,
                                   .next_capture = captures};
    captures = stream->capture = capture;
    return CUDA_SUCCESS;
}

static CUresult end(CUstream stream, CUgraph *graph) {
    TRY(find_stream(&stream));
    CUgraph capture = stream->capture, *link = &captures;
    if (!capture)
        return CUDA_ERROR_ILLEGAL_STATE;
    if (capture->mode != CU_STREAM_CAPTURE_MODE_RELAXED && !binds_this_thread(capture))
        return CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD;
    while (*link != capture)
        link = &(*link)->next_capture;
    *link = capture->next_capture;
    CUresult error = spoiled_error(stream);
    stream->capture = NULL;
    streams_leave(capture);
    *graph = error ? NULL : capture;
    if (error)
        graph_release(capture);
    return error;
}

static CUresult describe(CUstream stream, CUstreamCaptureStatus *status, cuuint64_t *id,
                         CUgraph *graph, const CUgraphNode **dependencies, size_t *count) {
    TRY(find_stream(&stream));
    CUgraph capture = stream->capture;
    *status = CU_STREAM_CAPTURE_STATUS_NONE;
    if (!capture)
        return CUDA_SUCCESS;
    *status =
        capture->spoiled ? CU_STREAM_CAPTURE_STATUS_INVALIDATED : CU_STREAM_CAPTURE_STATUS_ACTIVE;
    if (id)
        *id = capture->id;
    if (graph)
        *graph = capture;
    if (dependencies)
        *dependencies = NULL;
    if (count)
        *count = 0;
    return CUDA_SUCCESS;
}

WITH_TWIN(cuStreamBeginCapture_v2, (CUstream stream, CUstreamCaptureMode mode), begin(stream, mode))

WITH_TWIN(cuStreamEndCapture, (CUstream stream, CUgraph *graph), end(stream, graph))

WITH_TWIN(cuStreamIsCapturing, (CUstream stream, CUstreamCaptureStatus *status),
          describe(stream, status, NULL, NULL, NULL, NULL))

WITH_TWIN(cuStreamGetCaptureInfo_v2,
          (CUstream stream, CUstreamCaptureStatus *status, cuuint64_t *id, CUgraph *graph,
           const CUgraphNode **dependencies, size_t *count),
          describe(stream, status, id, graph, dependencies, count))

static CUresult no_edges(const void **edges) {
    if (edges)
        *edges = NULL;
    return CUDA_SUCCESS;
}

WITH_TWIN(cuStreamGetCaptureInfo_v3,
          (CUstream stream, CUstreamCaptureStatus *status, cuuint64_t *id, CUgraph *graph,
           const CUgraphNode **dependencies, const struct CUgraphEdgeData_st **edges,
           size_t *count),
          no_edges((const void **)edges)
              ?: describe(stream, status, id, graph, dependencies, count))
