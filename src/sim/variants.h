/* Exports that cuda.h hides behind macros, or declares only in some versions. */
#pragma once

#include <cuda.h>

#undef cuGetProcAddress
#undef cuMemHostRegister
#undef cuIpcOpenMemHandle
#undef cuDevicePrimaryCtxRelease
#undef cuDevicePrimaryCtxReset
#undef cuDeviceGetUuid

CUresult cuGetProcAddress(const char *name, void **function, int version, cuuint64_t flags);
CUresult cuCtxCreate_v2(CUcontext *context, unsigned flags, CUdevice device);
CUresult cuCtxCreate_v3(CUcontext *context, CUexecAffinityParam *affinities, int count,
                        unsigned flags, CUdevice device);
#if CUDA_VERSION < 13000
CUresult cuCtxGetDevice_v2(CUdevice *device, CUcontext context);
CUresult cuCtxSynchronize_v2(CUcontext context);
#endif
#if CUDA_VERSION < 12080
CUresult cuStreamGetDevice(CUstream stream, CUdevice *device);
#endif
CUresult cuStreamGetCaptureInfo_v2(CUstream stream, CUstreamCaptureStatus *status, cuuint64_t *id,
                                   CUgraph *graph, const CUgraphNode **dependencies, size_t *count);

#define VARIANT(of, name) extern __typeof__(of) name
VARIANT(cuMemHostRegister_v2, cuMemHostRegister);
VARIANT(cuIpcOpenMemHandle_v2, cuIpcOpenMemHandle);
VARIANT(cuDevicePrimaryCtxRelease_v2, cuDevicePrimaryCtxRelease);
VARIANT(cuDevicePrimaryCtxReset_v2, cuDevicePrimaryCtxReset);
VARIANT(cuDeviceGetUuid_v2, cuDeviceGetUuid);
VARIANT(cuMemcpyDtoH_v2, cuMemcpyDtoH_v2_ptds);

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
