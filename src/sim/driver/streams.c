/* The simulated driver's streams and events. Work takes no time, so there is never a wait. */
#include "sim/driver/driver.h"

#include <stdlib.h>

static CUstream streams;

static CUstream *link_to(CUstream stream) {
    CUstream *link = &streams;
    while (*link && *link != stream)
        link = &(*link)->next;
    return link;
}

/* Replaces the special handles, which stand for a stream of the current context. */
CUresult find_stream(CUstream *stream) {
    static struct CUstream_st legacy[MAX_CARDS];
    static __thread struct CUstream_st per_thread[MAX_CARDS];
    if (*stream && *stream != CU_STREAM_LEGACY && *stream != CU_STREAM_PER_THREAD)
        return *link_to(*stream) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
    TRY(context_error());
    int device = current_context()->device;
    *stream = *stream == CU_STREAM_PER_THREAD ? &per_thread[device] : &legacy[device];
    (*stream)->device = device;
    return CUDA_SUCCESS;
}

CUresult cuStreamCreate(CUstream *stream, unsigned flags) {
    ENTER;
    TRY(context_error());
    *stream = malloc(sizeof **stream);
    **stream = (struct CUstream_st){.device = current_context()->device, .next = streams};
    streams = *stream;
    return CUDA_SUCCESS;
}

CUresult cuStreamDestroy_v2(CUstream stream) {
    ENTER;
    CUstream *link = link_to(stream);
    if (!*link)
        return CUDA_ERROR_INVALID_HANDLE;
    TRY(uncapturable_error(stream));
    *link = stream->next;
    free(stream);
    return CUDA_SUCCESS;
}

static CUresult get_device(CUstream stream, CUdevice *device) {
    TRY(find_stream(&stream));
    *device = stream->device;
    return CUDA_SUCCESS;
}

static CUresult query(CUstream stream) {
    return find_stream(&stream) ?: uncapturable_error(stream);
}

static CUresult synchronize(CUstream stream) {
    TRY(query(stream));
    pools_release_excess();
    return CUDA_SUCCESS;
}

WITH_TWIN(cuStreamGetDevice, (CUstream stream, CUdevice *device), get_device(stream, device))

WITH_TWIN(cuStreamQuery, (CUstream stream), query(stream))

WITH_TWIN(cuStreamSynchronize, (CUstream stream), synchronize(stream))

WITH_TWIN(cuEventRecord, (CUevent event, CUstream stream),
          find_stream(&stream) ?: spoiled_error(stream))

/* An event has no state, so its handle is only a number. */
CUresult cuEventCreate(CUevent *event, unsigned flags) {
    static uintptr_t count;
    ENTER;
    TRY(context_error() ?: own_use_error());
    *event = (CUevent)(++count * 16);
    return CUDA_SUCCESS;
}

CUresult cuEventDestroy_v2(CUevent event) {
    ENTER;
    return CUDA_SUCCESS;
}

CUresult cuEventQuery(CUevent event) {
    static long queries;
    ENTER;
    long lag = strtol(getenv("SIMGPU_EVENT_LAG") ?: "0", NULL, 10);
    return queries++ % (lag + 1) < lag ? CUDA_ERROR_NOT_READY : CUDA_SUCCESS;
}

CUresult cuEventSynchronize(CUevent event) {
    ENTER;
    pools_release_excess();
    return CUDA_SUCCESS;
}
