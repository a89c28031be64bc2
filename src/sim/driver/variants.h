/* Exports that cuda.h hides behind macros, or declares only in some versions. */
#pragma once

#include <cuda.h>

#undef cuGetProcAddress
#undef cuMemHostRegister
#undef cuIpcOpenMemHandle
#undef cuDevicePrimaryCtxRelease
#undef cuDevicePrimaryCtxReset
#undef cuDeviceGetUuid
#undef cuEventElapsedTime

struct CUgraphEdgeData_st;

/* Like cuda.h, this declares CUDA's interface and no unit's own. */
#define EXPORT(name, ...) CUresult name(__VA_ARGS__)
EXPORT(cuGetProcAddress, const char *name, void **function, int version, cuuint64_t flags);
EXPORT(cuCtxCreate_v2, CUcontext *context, unsigned flags, CUdevice device);
EXPORT(cuCtxCreate_v3, CUcontext *context, CUexecAffinityParam *affinities, int count,
       unsigned flags, CUdevice device);
EXPORT(cuCtxGetDevice_v2, CUdevice *device, CUcontext context);
EXPORT(cuCtxSynchronize_v2, CUcontext context);
EXPORT(cuStreamGetDevice, CUstream stream, CUdevice *device);
EXPORT(cuEventElapsedTime, float *milliseconds, CUevent start, CUevent end);
EXPORT(cuStreamGetCaptureInfo_v2, CUstream stream, CUstreamCaptureStatus *status, cuuint64_t *id,
       CUgraph *graph, const CUgraphNode **dependencies, size_t *count);
EXPORT(cuStreamGetCaptureInfo_v3, CUstream stream, CUstreamCaptureStatus *status, cuuint64_t *id,
       CUgraph *graph, const CUgraphNode **dependencies, const struct CUgraphEdgeData_st **edges,
       size_t *count);

#define VARIANT(of, name) extern __typeof__(of) name
VARIANT(cuMemHostRegister_v2, cuMemHostRegister);
VARIANT(cuIpcOpenMemHandle_v2, cuIpcOpenMemHandle);
VARIANT(cuDevicePrimaryCtxRelease_v2, cuDevicePrimaryCtxRelease);
VARIANT(cuDevicePrimaryCtxReset_v2, cuDevicePrimaryCtxReset);
VARIANT(cuDeviceGetUuid_v2, cuDeviceGetUuid);
VARIANT(cuEventElapsedTime, cuEventElapsedTime_v2);

#define PTDS(name) VARIANT(name, name##_ptds)
PTDS(cuMemcpy);
PTDS(cuMemcpyHtoD_v2);
PTDS(cuMemcpyDtoH_v2);
PTDS(cuMemcpyDtoD_v2);
PTDS(cuMemsetD8_v2);
PTDS(cuMemsetD16_v2);
PTDS(cuMemsetD32_v2);

#define PTSZ(name) VARIANT(name, name##_ptsz)
PTSZ(cuMemAllocAsync);
PTSZ(cuMemAllocFromPoolAsync);
PTSZ(cuMemFreeAsync);
PTSZ(cuStreamSynchronize);
PTSZ(cuStreamQuery);
PTSZ(cuStreamGetDevice);
PTSZ(cuStreamBeginCapture_v2);
PTSZ(cuStreamEndCapture);
PTSZ(cuStreamIsCapturing);
PTSZ(cuStreamGetCaptureInfo_v2);
PTSZ(cuEventRecord);
PTSZ(cuGraphUpload);
PTSZ(cuGraphLaunch);
PTSZ(cuLaunchKernel);
PTSZ(cuMemcpyAsync);
PTSZ(cuMemcpyHtoDAsync_v2);
PTSZ(cuMemcpyDtoHAsync_v2);
PTSZ(cuMemcpyDtoDAsync_v2);
PTSZ(cuMemcpyPeerAsync);
PTSZ(cuMemsetD8Async);
PTSZ(cuMemsetD16Async);
PTSZ(cuMemsetD32Async);
PTSZ(cuLaunchHostFunc);
PTSZ(cuLaunchKernelEx);
PTSZ(cuLaunchCooperativeKernel);
PTSZ(cuStreamWaitEvent);
PTSZ(cuStreamGetPriority);
PTSZ(cuStreamGetCaptureInfo_v3);
