/* Allocates 1, 2, 3... bytes for ever, each time freeing the allocation before. The file that it is
 * given always holds the number of those calls that have returned. */
#include <cuda.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

int main(int count, char **arguments) {
    _Atomic uint64_t *returned = mmap(NULL, sizeof *returned, PROT_READ | PROT_WRITE, MAP_SHARED,
                                      open(arguments[1], O_RDWR), 0);
    CUcontext context = NULL;
    CUdeviceptr previous = 0, next = 0;
    if (returned == MAP_FAILED || cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) ||
        cuCtxSetCurrent(context) || cuMemAlloc(&previous, 1))
        return EXIT_FAILURE;
    *returned = 1;
    if (puts("ready") == EOF || fflush(stdout))
        return EXIT_FAILURE;
    for (size_t bytes = 2; cuMemAlloc(&next, bytes) == CUDA_SUCCESS; bytes++) {
        ++*returned;
        cuMemFree(previous);
        ++*returned;
        previous = next;
    }
    return EXIT_FAILURE;
}
