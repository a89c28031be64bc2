/* As much of NVML as PyTorch insists on. A CUDA install may lack nvml.h. */
#include <cuda.h>

enum { NVML_SUCCESS = 0, NVML_ERROR_NOT_SUPPORTED = 3 };

int nvmlInit(void) { return NVML_SUCCESS; }
int nvmlInit_v2(void) { return NVML_SUCCESS; }
int nvmlDeviceGetCount_v2(int *count) { return (int)cuDeviceGetCount(count); }
int nvmlSystemGetCudaDriverVersion_v2(int *version) { return (int)cuDriverGetVersion(version); }

int nvmlDeviceGetHandleByPciBusId_v2(const char *bus, const void **device) {
    *device = "simulated";
    return NVML_SUCCESS;
}

int nvmlDeviceGetComputeRunningProcesses(void *device, unsigned *count, void *processes) {
    *count = 0;
    return NVML_SUCCESS;
}

int nvmlDeviceGetGpuFabricInfoV(void) { return NVML_SUCCESS; }
int nvmlDeviceGetNvLinkRemoteDeviceType(void) { return NVML_ERROR_NOT_SUPPORTED; }
int nvmlDeviceGetNvLinkRemotePciInfo_v2(void) { return NVML_ERROR_NOT_SUPPORTED; }
