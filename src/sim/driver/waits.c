/* Waiting for a context or a stream. */
#include "sim/driver/capture.h"
#include "sim/driver/contexts.h"
#include "sim/driver/entry.h"
#include "sim/driver/queue.h"
#include "sim/driver/reserves.h"
#include "sim/driver/streams.h"

static CUresult wait_for_context(CUcontext context) {
    TRY(error_of_context(context ?: current_context()) ?: unsafe_call_error());
    queue_wait_for(queue_end());
    pools_release_excess();
    return CUDA_SUCCESS;
}

CUresult cuCtxSynchronize(void) {
    ENTER;
    return wait_for_context(NULL);
}

CUresult cuCtxSynchronize_v2(CUcontext context) {
    ENTER;
    return wait_for_context(context);
}

static CUresult query(CUstream stream) {
    return find_stream(&stream) ?: uncapturable_error(stream);
}

static CUresult wait_for_stream(CUstream stream) {
    TRY(query(stream));
    queue_wait_for(queue_end());
    pools_release_excess();
    return CUDA_SUCCESS;
}

WITH_TWIN(cuStreamQuery, (CUstream stream),
          query(stream)
              ?: queue_has_reached(queue_end()) ? CUDA_SUCCESS
                                                : CUDA_ERROR_NOT_READY)

WITH_TWIN(cuStreamSynchronize, (CUstream stream), wait_for_stream(stream))
