/* Built under the names of NCCL, cuBLAS and the like, to allocate as they do. */
#include <cuda.h>

int take_workspace(size_t mib) { return cuMemAlloc(&(CUdeviceptr){0}, mib << 20) != CUDA_SUCCESS; }
