#include "sim/runtime/graphs.h"

#include "sim/runtime/runtime.h"

CUresult cudaThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode) {
    return remembered(DRIVER(cuThreadExchangeStreamCaptureMode, 10010)(mode));
}

CUresult cudaStreamBeginCapture(CUstream stream, CUstreamCaptureMode mode) {
    return IN_CONTEXT(DRIVER(cuStreamBeginCapture, 10010)(stream, mode));
}

CUresult cudaStreamEndCapture(CUstream stream, CUgraph *graph) {
    return IN_CONTEXT(DRIVER(cuStreamEndCapture, 10000)(stream, graph));
}

CUresult cudaStreamIsCapturing(CUstream stream, CUstreamCaptureStatus *status) {
    return IN_CONTEXT(DRIVER(cuStreamIsCapturing, 10000)(stream, status));
}

bool is_capturing(CUstream stream) {
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    if (stream) /* the default stream never is */
        DRIVER(cuStreamIsCapturing, 10000)(stream, &status);
    return status != CU_STREAM_CAPTURE_STATUS_NONE;
}

CUresult cudaStreamGetCaptureInfo_v2(CUstream stream, CUstreamCaptureStatus *status, cuuint64_t *id,
                                     CUgraph *graph, const CUgraphNode **dependencies,
                                     size_t *count) {
    return IN_CONTEXT(
        DRIVER(cuStreamGetCaptureInfo, 11030)(stream, status, id, graph, dependencies, count));
}

CUresult cudaStreamGetCaptureInfo_v3(CUstream stream, CUstreamCaptureStatus *status, cuuint64_t *id,
                                     CUgraph *graph, const CUgraphNode **dependencies,
                                     const void **edges, size_t *count) {
    if (edges)
        *edges = NULL;
    return cudaStreamGetCaptureInfo_v2(stream, status, id, graph, dependencies, count);
}
ALIAS(cudaStreamGetCaptureInfo_v3, versioned_capture_info_13);
VERSIONED(versioned_capture_info_13, "cudaStreamGetCaptureInfo@@libcudart.so.13");

CUresult versioned_capture_info_11(CUstream stream, CUstreamCaptureStatus *status, cuuint64_t *id) {
    return cudaStreamGetCaptureInfo_v2(stream, status, id, NULL, NULL, NULL);
}
VERSIONED(versioned_capture_info_11, "cudaStreamGetCaptureInfo@libcudart.so.11.0");
ALIAS(versioned_capture_info_11, versioned_capture_info_12);
VERSIONED(versioned_capture_info_12, "cudaStreamGetCaptureInfo@libcudart.so.12");

CUresult cudaGraphInstantiateWithFlags(CUgraphExec *executable, CUgraph graph,
                                       unsigned long long flags) {
    return IN_CONTEXT(DRIVER(cuGraphInstantiateWithFlags, 11040)(executable, graph, flags));
}

/* Before CUDA 12 the third argument is a place for a node at fault, and no flags are meant. The one
 * flag that matters here is the lowest bit, which such an address never has. */
CUresult cudaGraphInstantiate(CUgraphExec *executable, CUgraph graph, unsigned long long flags) {
    return cudaGraphInstantiateWithFlags(executable, graph,
                                         flags & CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH);
}

/* Kernels leave no nodes, so there is nothing to update. Callers read the rest of the result only
 * after an error. */
CUresult cudaGraphExecUpdate(CUgraphExec executable, CUgraph graph, int *result) {
    *result = CU_GRAPH_EXEC_UPDATE_SUCCESS;
    return CUDA_SUCCESS;
}

CUresult cudaGraphUpload(CUgraphExec executable, CUstream stream) {
    return IN_CONTEXT(DRIVER(cuGraphUpload, 11010)(executable, stream));
}

CUresult cudaGraphLaunch(CUgraphExec executable, CUstream stream) {
    return IN_CONTEXT(DRIVER(cuGraphLaunch, 10000)(executable, stream));
}

CUresult cudaGraphDestroy(CUgraph graph) {
    return remembered(DRIVER(cuGraphDestroy, 10000)(graph));
}

CUresult cudaGraphExecDestroy(CUgraphExec executable) {
    return remembered(DRIVER(cuGraphExecDestroy, 10000)(executable));
}

CUresult cudaDeviceGetGraphMemAttribute(int ordinal, CUgraphMem_attribute attribute, void *value) {
    return remembered(DRIVER(cuDeviceGetGraphMemAttribute, 11040)(ordinal, attribute, value));
}

CUresult cudaDeviceGraphMemTrim(int ordinal) {
    return remembered(DRIVER(cuDeviceGraphMemTrim, 11040)(ordinal));
}

/* Kernels leave no nodes, but PyTorch warns about a graph that has none. */
CUresult cudaGraphGetNodes(CUgraph graph, CUgraphNode *nodes, size_t *count) {
    *count = !nodes;
    return CUDA_SUCCESS;
}

/* The object is never destroyed. */
CUresult cudaUserObjectCreate(void **object, void *contents) {
    *object = contents;
    return CUDA_SUCCESS;
}

SUCCEEDS(cudaUserObjectRelease)
SUCCEEDS(cudaGraphRetainUserObject)
SUCCEEDS(cudaDeviceSetGraphMemAttribute)
SUCCEEDS(cudaGraphDebugDotPrint)

PTSZ(cudaStreamBeginCapture);
PTSZ(cudaStreamEndCapture);
PTSZ(cudaStreamIsCapturing);
PTSZ(cudaGraphLaunch);
