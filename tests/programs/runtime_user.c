/* A plain C program that knows only the runtime. */
#include <cuda_runtime_api.h>
#include <stdlib.h>

static __attribute__((noinline)) void cudaMallocOrDie(size_t bytes) {
    void *address = NULL;
    if (cudaMalloc(&address, bytes) != cudaSuccess)
        abort();
}

int main(void) {
    cudaMallocOrDie(1ULL << 30);
    cudaMallocOrDie(1ULL << 40);
    return EXIT_SUCCESS;
}
