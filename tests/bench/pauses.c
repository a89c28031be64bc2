/* Ranks that allocate and free at a million events a second between them, and meet after each step:
 *     pauses RANKS EVENTS
 * Prints the longest call and the longest step in ms, and how many of each took over 20 ms. */
#include <cuda.h>
#include <err.h>
#include <oomtrace.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { LIVE_BLOCKS = 10000, BLOCK = 64 << 10, STEP_EVENTS = 1000, MOST_RANKS = 64 };
enum { EVENT_NS = 1000, LONG_NS = 20 * 1000 * 1000, SECOND_NS = 1000 * 1000 * 1000 };

struct waits {
    long longest_ns, long_count;
};

static struct {
    pthread_barrier_t barrier;
    struct waits calls[MOST_RANKS], steps;
} * shared;

static long now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * SECOND_NS + now.tv_nsec;
}

static long note_wait(struct waits *waits, long since_ns) {
    long now = now_ns(), wait_ns = now - since_ns;
    waits->longest_ns = wait_ns > waits->longest_ns ? wait_ns : waits->longest_ns;
    waits->long_count += wait_ns > LONG_NS;
    return now;
}

static void run_rank(int rank, long ranks, long steps) {
    CUcontext context = NULL;
    CUdeviceptr arena = 0;
    if (cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context) ||
        cuMemAlloc(&arena, (size_t)LIVE_BLOCKS * BLOCK))
        errx(EXIT_FAILURE, "no GPU");
    unsigned seed = (unsigned)rank;
    struct waits calls = {0};
    pthread_barrier_wait(&shared->barrier);
    long start_ns = now_ns();
    for (long step = 1; step <= steps; step++) {
        long step_ns = now_ns(), call_ns = step_ns;
        /* Unequal ranks fill their traces in different steps. */
        for (int done = 0; done < STEP_EVENTS + 4 * rank; done += 2) {
            const char *block = (const char *)arena + (size_t)(rand_r(&seed) % LIVE_BLOCKS) * BLOCK;
            oomtrace_block_free(block);
            call_ns = note_wait(&calls, call_ns);
            oomtrace_block_alloc(block, (size_t)(1 + rand_r(&seed) % 128) * 512);
            call_ns = note_wait(&calls, call_ns);
        }
        pthread_barrier_wait(&shared->barrier);
        if (rank == 0)
            note_wait(&shared->steps, step_ns);
        long due_ns = start_ns + step * ranks * STEP_EVENTS * EVENT_NS;
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME,
                        &(struct timespec){due_ns / SECOND_NS, due_ns % SECOND_NS}, NULL);
    }
    shared->calls[rank] = calls;
}

int main(int count, char **arguments) {
    long ranks = strtol(arguments[1], NULL, 10), events = strtol(arguments[2], NULL, 10);
    shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pthread_barrierattr_t across_processes;
    pthread_barrierattr_init(&across_processes);
    pthread_barrierattr_setpshared(&across_processes, PTHREAD_PROCESS_SHARED);
    pthread_barrier_init(&shared->barrier, &across_processes, (unsigned)ranks);
    for (int rank = 0; rank < ranks; rank++)
        if (fork() == 0) {
            run_rank(rank, ranks, events / ranks / STEP_EVENTS);
            return EXIT_SUCCESS;
        }
    for (int status = 0; wait(&status) > 0;)
        if (status != 0)
            return EXIT_FAILURE;
    struct waits calls = {0};
    for (int rank = 0; rank < ranks; rank++) {
        if (shared->calls[rank].longest_ns > calls.longest_ns)
            calls.longest_ns = shared->calls[rank].longest_ns;
        calls.long_count += shared->calls[rank].long_count;
    }
    printf("%.1f %ld %.1f %ld\n", (double)calls.longest_ns / 1e6, calls.long_count,
           (double)shared->steps.longest_ns / 1e6, shared->steps.long_count);
    return EXIT_SUCCESS;
}
