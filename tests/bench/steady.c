/* Records a training loop's events at a set rate, and prints how many after each tenth.
 *     LD_PRELOAD=liboomtrace.so steady EVENTS EVENTS_A_SECOND */
#include <cuda.h>
#include <err.h>
#include <oomtrace.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { WEIGHTS = 1000, ACTIVATIONS = 579, BLOCK = 256 << 10, ROWS = 10 };

static void sleep_until(struct timespec start, double seconds) {
    long nanoseconds = start.tv_nsec + (long)(seconds * 1e9);
    struct timespec due = {start.tv_sec + nanoseconds / 1000000000, nanoseconds % 1000000000};
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL);
}

int main(int count, char **arguments) {
    long steps = strtol(arguments[1], NULL, 10) / (2L * ACTIVATIONS);
    double step_seconds = 2 * ACTIVATIONS / strtod(arguments[2], NULL);
    CUcontext context = NULL;
    CUdeviceptr arena = 0;
    if (cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context) ||
        cuMemAlloc(&arena, (size_t)(WEIGHTS + ACTIVATIONS) * BLOCK))
        errx(EXIT_FAILURE, "no GPU");
    const char(*blocks)[BLOCK] = (void *)arena;
    for (int i = 0; i < WEIGHTS; i++)
        oomtrace_block_alloc(blocks[ACTIVATIONS + i], BLOCK);
    unsigned seed = 1;
    struct timespec start;
    clock_gettime(CLOCK_MONOTONIC, &start);
    for (long step = 1; step <= steps; step++) {
        size_t bytes = (size_t)(1 + rand_r(&seed) % 128) * 2048;
        for (int i = 0; i < ACTIVATIONS; i++)
            oomtrace_block_alloc(blocks[i], bytes);
        for (int i = ACTIVATIONS; i-- > 0;)
            oomtrace_block_free(blocks[i]);
        sleep_until(start, (double)step * step_seconds);
        if (step * ROWS % steps < ROWS) {
            printf("%ld\n", step * 2 * ACTIVATIONS);
            (void)fflush(stdout);
        }
    }
    return EXIT_SUCCESS;
}
