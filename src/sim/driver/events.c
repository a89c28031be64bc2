/* The simulated driver's events. */
#include "sim/aliases.h"
#include "sim/driver/capture.h"
#include "sim/driver/contexts.h"
#include "sim/driver/entry.h"
#include "sim/driver/nodes.h"
#include "sim/driver/queue.h"
#include "sim/driver/refusals.h"
#include "sim/driver/reserves.h"
#include "sim/driver/streams.h"

#include <stdlib.h>

/* Each kernel that an autotuner tries takes this long, so it runs each once and keeps the first. */
static const float ELAPSED_MILLISECONDS = 1000;

struct CUevent_st {
    uint64_t capture_id; /* of the capture in which it was last recorded, or 0 */
    uint64_t moment;
};

CUresult cuEventCreate(CUevent *event, unsigned flags) {
    ENTER;
    TRY(context_error() ?: own_use_error());
    *event = calloc(1, sizeof **event);
    return CUDA_SUCCESS;
}

CUresult cuEventDestroy_v2(CUevent event) {
    ENTER;
    free(event);
    return CUDA_SUCCESS;
}

static CUresult record(CUevent event, CUstream stream) {
    TRY(find_stream(&stream) ?: spoiled_error(stream));
    if (!event)
        return CUDA_ERROR_INVALID_HANDLE;
    event->capture_id = stream->capture ? stream->capture->id : 0;
    event->moment = queue_end();
    return CUDA_SUCCESS;
}

WITH_TWIN(cuEventRecord, (CUevent event, CUstream stream), record(event, stream))

/* A stream that waits for a captured event joins the capture, and PyTorch then gives it memory from
 * the graph's pool. */
static CUresult wait_for(CUevent event, CUstream stream) {
    TRY(find_stream(&stream));
    if (event && !stream->capture && stream->is_created)
        stream->capture = capture_with_id(event->capture_id);
    return CUDA_SUCCESS;
}

WITH_TWIN(cuStreamWaitEvent, (CUstream stream, CUevent event, unsigned flags),
          wait_for(event, stream))

CUresult cuEventQuery(CUevent event) {
    static long queries;
    ENTER;
    if (event && !queue_has_reached(event->moment))
        return CUDA_ERROR_NOT_READY;
    long lag = strtol(getenv("SIMGPU_EVENT_LAG") ?: "0", NULL, 10);
    return queries++ % (lag + 1) < lag ? CUDA_ERROR_NOT_READY : CUDA_SUCCESS;
}

CUresult cuEventSynchronize(CUevent event) {
    ENTER;
    queue_wait_for(event ? event->moment : 0);
    pools_release_excess();
    return CUDA_SUCCESS;
}

CUresult cuEventElapsedTime(float *milliseconds, CUevent start, CUevent end) {
    *milliseconds = ELAPSED_MILLISECONDS;
    return CUDA_SUCCESS;
}

ALIAS(cuEventElapsedTime, cuEventElapsedTime_v2);
