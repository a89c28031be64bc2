/* The stand-in runtime's streams and events. They go through the driver, which is where errors
 * surface. */
#include "sim/runtime/graphs.h"
#include "sim/runtime/runtime.h"

CUresult cudaDeviceSynchronize(void) { return IN_CONTEXT(DRIVER(cuCtxSynchronize, 2000)()); }

CUresult cudaStreamCreateWithFlags(CUstream *stream, unsigned flags) {
    return IN_CONTEXT(DRIVER(cuStreamCreate, 2000)(stream, flags));
}

CUresult cudaStreamCreate(CUstream *stream) { return cudaStreamCreateWithFlags(stream, 0); }

CUresult cudaStreamCreateWithPriority(CUstream *stream, unsigned flags, int priority) {
    return IN_CONTEXT(DRIVER(cuStreamCreateWithPriority, 5050)(stream, flags, priority));
}

CUresult cudaStreamGetPriority(CUstream stream, int *priority) {
    return IN_CONTEXT(DRIVER(cuStreamGetPriority, 5050)(stream, priority));
}

CUresult cudaDeviceGetStreamPriorityRange(int *least, int *greatest) {
    return remembered(DRIVER(cuCtxGetStreamPriorityRange, 5050)(least, greatest));
}

CUresult cudaStreamGetFlags(CUstream stream, unsigned *flags) {
    *flags = stream ? CU_STREAM_NON_BLOCKING : CU_STREAM_DEFAULT;
    return CUDA_SUCCESS;
}

CUresult cudaStreamGetId(CUstream stream, unsigned long long *id) {
    *id = (uintptr_t)stream;
    return CUDA_SUCCESS;
}

CUresult cudaStreamDestroy(CUstream stream) {
    return remembered(DRIVER(cuStreamDestroy, 4000)(stream));
}

CUresult cudaStreamQuery(CUstream stream) {
    return IN_CONTEXT(DRIVER(cuStreamQuery, 2000)(stream));
}

CUresult cudaStreamSynchronize(CUstream stream) {
    return IN_CONTEXT(DRIVER(cuStreamSynchronize, 2000)(stream));
}

CUresult cudaEventCreateWithFlags(CUevent *event, unsigned flags) {
    return IN_CONTEXT(DRIVER(cuEventCreate, 2000)(event, flags));
}

CUresult cudaEventCreate(CUevent *event) { return cudaEventCreateWithFlags(event, 0); }

CUresult cudaEventDestroy(CUevent event) { return remembered(DRIVER(cuEventDestroy, 4000)(event)); }

CUresult cudaEventRecord(CUevent event, CUstream stream) {
    return IN_CONTEXT(DRIVER(cuEventRecord, 2000)(event, stream));
}

CUresult cudaEventRecordWithFlags(CUevent event, CUstream stream, unsigned flags) {
    return cudaEventRecord(event, stream);
}

CUresult cudaEventQuery(CUevent event) { return remembered(DRIVER(cuEventQuery, 2000)(event)); }

CUresult cudaEventSynchronize(CUevent event) {
    return remembered(DRIVER(cuEventSynchronize, 2000)(event));
}

CUresult cudaEventElapsedTime(float *milliseconds, CUevent start, CUevent end) {
    return remembered(DRIVER(cuEventElapsedTime, 2000)(milliseconds, start, end));
}
ALIAS(cudaEventElapsedTime, cudaEventElapsedTime_v2);

CUresult cudaStreamWaitEvent(CUstream stream, CUevent event, unsigned flags) {
    return IN_CONTEXT(DRIVER(cuStreamWaitEvent, 3020)(stream, event, flags));
}

/* Another process's event has always happened, so a new one stands for it. */
SUCCEEDS(cudaIpcGetEventHandle)

CUresult cudaIpcOpenEventHandle(CUevent *event, CUipcEventHandle handle) {
    return cudaEventCreate(event);
}

/* All earlier work is done, so the function runs at once. A graph does not keep it. */
CUresult cudaLaunchHostFunc(CUstream stream, CUhostFn function, void *data) {
    if (!is_capturing(stream))
        function(data);
    return CUDA_SUCCESS;
}

CUresult cudaStreamAddCallback(CUstream stream, CUstreamCallback callback, void *data,
                               unsigned flags) {
    CUresult status = cudaStreamQuery(stream);
    if (!status)
        callback(stream, status, data);
    return status;
}

SUCCEEDS(cudaStreamSetAttribute)

ALIAS(cudaDeviceSynchronize, cudaThreadSynchronize);
PTSZ(cudaStreamQuery);
PTSZ(cudaStreamSynchronize);
PTSZ(cudaStreamWaitEvent);
PTSZ(cudaStreamGetPriority);
PTSZ(cudaStreamGetFlags);
PTSZ(cudaStreamGetId);
PTSZ(cudaStreamAddCallback);
PTSZ(cudaLaunchHostFunc);
PTSZ(cudaEventRecord);
PTSZ(cudaEventRecordWithFlags);
