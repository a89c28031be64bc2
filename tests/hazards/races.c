/* Threads that race for the recorder's first use, then keep all its paths busy. */
#include "gpu.h"

enum { THREADS = 4, ROUNDS = 200 };

static pthread_barrier_t start;

static void *work(void *unused) {
    struct c10_device gpu = {1, 0};
    use_gpu();
    pthread_barrier_wait(&start);
    for (int round = 0; round < ROUNDS; round++) {
        CUdeviceptr segment = allocate(2), refused = 0;
        c10_report_block((void *)segment, MIB, 0, 0, gpu);
        c10_report_block((void *)segment, -(int64_t)MIB, 0, 0, gpu);
        REQUIRE(!cuMemFree(segment));
        if (round % 20 == 0) {
            REQUIRE(cuMemAlloc(&refused, 9000 * MIB) == CUDA_ERROR_OUT_OF_MEMORY);
            /* This makes the recorder list the modules again. */
            void *library = dlopen("libwsl.so", RTLD_NOW);
            REQUIRE(library && !dlclose(library));
        }
    }
    allocate(7);
    return NULL;
}

int main(void) {
    pthread_t threads[THREADS];
    use_gpu();
    pthread_barrier_init(&start, NULL, THREADS);
    for (int i = 0; i < THREADS; i++)
        REQUIRE(!pthread_create(&threads[i], NULL, work, NULL));
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
