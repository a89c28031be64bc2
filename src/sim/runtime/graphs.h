/* The stand-in runtime's stream capture and graphs, for torch.cuda.graph. */
#pragma once

#include <cuda.h>
#include <stdbool.h>

CUresult cudaThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode);

__attribute__((visibility("hidden"))) bool is_capturing(CUstream stream);
