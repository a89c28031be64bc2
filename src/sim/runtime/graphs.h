/* The stand-in runtime's stream capture and graphs, for torch.cuda.graph. */
#pragma once

#include <cuda.h>

CUresult cudaThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode);
CUresult cudaStreamIsCapturing(CUstream stream, CUstreamCaptureStatus *status);
