/* Threads that report blocks and their frees as fast as they can, each with a native stack.
 *     threads THREADS EVENTS
 * Prints the elapsed seconds, and the processor seconds, for each event. */
#include <err.h>
#include <oomtrace.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { MAX_THREADS = 64, DEPTH = 30, BLOCK = 2 << 20 };

static pthread_barrier_t warm, go;
static long pairs_each;

/* NOLINTNEXTLINE(misc-no-recursion) */
static __attribute__((noinline)) int churn(const void *block, long pairs, int depth) {
    volatile int keeps_the_frame = depth;
    if (depth > 0)
        return churn(block, pairs, depth - 1) + keeps_the_frame;
    for (long i = 0; i < pairs; i++) {
        oomtrace_block_alloc(block, BLOCK);
        oomtrace_block_free(block);
    }
    return 0;
}

static void *work(void *block) {
    churn(block, 1, DEPTH);
    pthread_barrier_wait(&warm);
    pthread_barrier_wait(&go);
    churn(block, pairs_each, DEPTH);
    return NULL;
}

static double seconds(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

int main(int count, char **arguments) {
    long threads = count == 3 ? strtol(arguments[1], NULL, 10) : 0;
    if (threads < 1 || threads > MAX_THREADS)
        errx(2, "usage: threads THREADS EVENTS, with 1 to %d threads", MAX_THREADS);
    pairs_each = strtol(arguments[2], NULL, 10) / 2 / threads;
    pthread_t ids[MAX_THREADS];
    pthread_barrier_init(&warm, NULL, (unsigned)threads + 1);
    pthread_barrier_init(&go, NULL, (unsigned)threads + 1);
    for (long i = 0; i < threads; i++)
        if (pthread_create(&ids[i], NULL, work, (void *)((uintptr_t)(i + 1) * BLOCK)) != 0)
            errx(EXIT_FAILURE, "cannot start a thread");
    pthread_barrier_wait(&warm);
    double start = seconds(CLOCK_MONOTONIC), used = seconds(CLOCK_PROCESS_CPUTIME_ID);
    pthread_barrier_wait(&go);
    for (long i = 0; i < threads; i++)
        pthread_join(ids[i], NULL);
    double events = (double)(2 * pairs_each * threads);
    printf("%g %g\n", (seconds(CLOCK_MONOTONIC) - start) / events,
           (seconds(CLOCK_PROCESS_CPUTIME_ID) - used) / events);
    return EXIT_SUCCESS;
}
