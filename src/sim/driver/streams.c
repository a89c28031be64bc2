#include "sim/driver/streams.h"

#include "sim/driver/cards.h"
#include "sim/driver/contexts.h"
#include "sim/driver/entry.h"
#include "sim/driver/nodes.h"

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

void streams_leave(CUgraph capture) {
    for (CUstream stream = streams; stream; stream = stream->next)
        if (stream->capture == capture)
            stream->capture = NULL;
}

CUresult uncapturable_error(CUstream stream) {
    if (!stream->capture)
        return CUDA_SUCCESS;
    stream->capture->spoiled = true;
    return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
}

CUresult spoiled_error(CUstream stream) {
    return stream->capture && stream->capture->spoiled ? CUDA_ERROR_STREAM_CAPTURE_INVALIDATED
                                                       : CUDA_SUCCESS;
}

CUresult work_error(CUstream stream) { return find_stream(&stream) ?: spoiled_error(stream); }

CUresult cuStreamCreate(CUstream *stream, unsigned flags) {
    ENTER;
    TRY(context_error());
    *stream = malloc(sizeof **stream);
    **stream = (struct CUstream_st){
        .device = current_context()->device, .is_created = true, .next = streams};
    streams = *stream;
    return CUDA_SUCCESS;
}

CUresult cuStreamCreateWithPriority(CUstream *stream, unsigned flags, int priority) {
    TRY(cuStreamCreate(stream, flags));
    (*stream)->priority = priority;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetStreamPriorityRange(int *least, int *greatest) {
    if (least)
        *least = 0;
    if (greatest)
        *greatest = -5;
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

WITH_TWIN(cuStreamGetDevice, (CUstream stream, CUdevice *device), get_device(stream, device))

static CUresult get_priority(CUstream stream, int *priority) {
    TRY(find_stream(&stream));
    *priority = stream->priority;
    return CUDA_SUCCESS;
}

WITH_TWIN(cuStreamGetPriority, (CUstream stream, int *priority), get_priority(stream, priority))
