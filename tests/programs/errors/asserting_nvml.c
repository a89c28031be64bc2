/* On MIG this call fails as PyTorch writes its out-of-memory message. Older releases then assert
 * (pytorch/pytorch#112377), and the tests' own only warns; so here the call itself throws. */
#include "throw.h"

#define nvmlDeviceGetComputeRunningProcesses replaced
#include "sim/nvml/processes.c" /* NOLINT(bugprone-suspicious-include) */
#undef nvmlDeviceGetComputeRunningProcesses

int nvmlDeviceGetComputeRunningProcesses(void *device, unsigned *count, void *processes) {
    throw_torch_error(
        "NVML_SUCCESS == r INTERNAL ASSERT FAILED at \"CUDACachingAllocator.cpp\":844, "
        "please report a bug to PyTorch. ");
    return replaced(device, count, processes);
}
