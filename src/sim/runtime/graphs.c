/* The stand-in runtime's stream capture and graphs, for torch.cuda.graph. */
#include "sim/runtime/runtime.h"

cudaError_t cudaThreadExchangeStreamCaptureMode(enum cudaStreamCaptureMode *mode) {
    return remembered(
        DRIVER(cuThreadExchangeStreamCaptureMode, 10010)((CUstreamCaptureMode *)mode));
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, enum cudaStreamCaptureMode mode) {
    return IN_CONTEXT(DRIVER(cuStreamBeginCapture, 10010)(stream, (CUstreamCaptureMode)mode));
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t *graph) {
    return IN_CONTEXT(DRIVER(cuStreamEndCapture, 10000)(stream, graph));
}

cudaError_t cudaStreamIsCapturing(cudaStream_t stream, enum cudaStreamCaptureStatus *status) {
    return IN_CONTEXT(DRIVER(cuStreamIsCapturing, 10000)(stream, (CUstreamCaptureStatus *)status));
}

cudaError_t cudaStreamGetCaptureInfo_v2(cudaStream_t stream, enum cudaStreamCaptureStatus *status,
                                        unsigned long long *id, cudaGraph_t *graph,
                                        const cudaGraphNode_t **dependencies, size_t *count) {
    return IN_CONTEXT(DRIVER(cuStreamGetCaptureInfo, 11030)(
        stream, (CUstreamCaptureStatus *)status, (cuuint64_t *)id, graph, dependencies, count));
}

#if CUDART_VERSION >= 13000
cudaError_t cudaStreamGetCaptureInfo(cudaStream_t stream, enum cudaStreamCaptureStatus *status,
                                     unsigned long long *id, cudaGraph_t *graph,
                                     const cudaGraphNode_t **dependencies,
                                     const cudaGraphEdgeData **edges, size_t *count) {
    if (edges)
        *edges = NULL;
    return cudaStreamGetCaptureInfo_v2(stream, status, id, graph, dependencies, count);
}
#endif

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t *executable, cudaGraph_t graph,
                                          unsigned long long flags) {
    return IN_CONTEXT(DRIVER(cuGraphInstantiateWithFlags, 11040)(executable, graph, flags));
}

#if CUDART_VERSION >= 12000
cudaError_t cudaGraphInstantiate(cudaGraphExec_t *executable, cudaGraph_t graph,
                                 unsigned long long flags) {
    return cudaGraphInstantiateWithFlags(executable, graph, flags);
}
#endif

cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream) {
    return IN_CONTEXT(DRIVER(cuGraphLaunch, 10000)(executable, stream));
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
    return remembered(DRIVER(cuGraphDestroy, 10000)(graph));
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable) {
    return remembered(DRIVER(cuGraphExecDestroy, 10000)(executable));
}

cudaError_t cudaDeviceGetGraphMemAttribute(int ordinal, enum cudaGraphMemAttributeType attribute,
                                           void *value) {
    return remembered(DRIVER(cuDeviceGetGraphMemAttribute,
                             11040)(ordinal, (CUgraphMem_attribute)attribute, value));
}
