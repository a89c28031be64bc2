/* Exits with 0 only if a driver loads and sees a GPU. */
#include <cuda.h>

int main(void) {
    int count = 0;
    return !(cuInit(0) == CUDA_SUCCESS && cuDeviceGetCount(&count) == CUDA_SUCCESS && count > 0);
}
