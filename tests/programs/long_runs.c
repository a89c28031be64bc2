/* usage: long_runs CASE SEED SECONDS [too-much]
 * The same as tests/scenarios/long_runs.py, for programs that use the driver, or a pool of their
 * own. */
#include <cuda.h>
#include <oomtrace.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define MIB ((size_t)1 << 20)

enum { MOST_KEPT = 4096 };

static double seconds;
static size_t pool_bytes, pool_used;
static char *pool;

static size_t room(void) {
    size_t free_bytes = 0, capacity = 0;
    cuMemGetInfo(&free_bytes, &capacity);
    return free_bytes;
}

/* Waits until that part of the job's time is over. */
static void reach(size_t turn, size_t turns) {
    static struct timespec start;
    static bool has_told;
    if (!start.tv_sec)
        clock_gettime(CLOCK_MONOTONIC, &start);
    long long ns = start.tv_nsec + (long long)(seconds * 1e9 * (double)turn / (double)turns);
    struct timespec until = {start.tv_sec + ns / 1000000000, ns % 1000000000};
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL);
    size_t free_bytes = 0, capacity = 0;
    cuMemGetInfo(&free_bytes, &capacity);
    if (!has_told && (pool ? pool_used > pool_bytes / 10 * 9 : free_bytes < capacity / 10))
        has_told = fputs("nine tenths\n", stderr) >= 0;
}

static __attribute__((noinline)) CUdeviceptr take(size_t bytes) {
    CUdeviceptr address = 0;
    if (cuMemAlloc(&address, bytes) != CUDA_SUCCESS)
        exit(1);
    return address;
}

static void work(void) {
    for (int i = 0; i < 60; i++)
        cuMemFree(take(16 * MIB));
}

static void forgotten_free(void) {
    for (size_t turn = 0, turns = room() / (4 * MIB);; reach(++turn, turns)) {
        work();
        take(4 * MIB);
    }
}

static void nothing_else(void) {
    for (size_t turn = 0, turns = room() / (8 * MIB);; reach(++turn, turns))
        take(8 * MIB);
}

static void on_an_error_path(void) {
    for (size_t turn = 0, turns = room() / (40 * MIB) * 25;; reach(++turn, turns)) {
        work();
        CUdeviceptr frame = take(40 * MIB);
        if (random() % 25)
            cuMemFree(frame);
    }
}

static void stream_ordered(void) {
    for (size_t turn = 0, turns = room() / (2 * MIB);; reach(++turn, turns)) {
        CUdeviceptr scratch = 0, result = 0;
        if (cuMemAllocAsync(&scratch, 32 * MIB, NULL) || cuMemAllocAsync(&result, 2 * MIB, NULL))
            exit(1);
        cuMemFreeAsync(scratch, NULL);
    }
}

static void *from_pool(size_t bytes) {
    if (pool_used + bytes > pool_bytes) {
        oomtrace_pool_refused("arena", bytes, 0, pool_used, pool_bytes);
        oomtrace_give_up();
        exit(1);
    }
    oomtrace_pool_alloc("arena", pool + pool_used, bytes);
    return pool + pool_used;
}

static void in_own_pool(void) {
    pool_bytes = room() / MIB / 10 * 9 * MIB;
    pool = (char *)take(pool_bytes);
    for (size_t turn = 0, turns = pool_bytes / (2 * MIB);; reach(++turn, turns)) {
        for (int i = 0; i < 120; i++)
            oomtrace_pool_free("arena", from_pool(16 * MIB));
        from_pool(2 * MIB);
        pool_used += 2 * MIB;
    }
}

static void steady(void) {
    take(room() / 10 * 8);
    for (size_t turn = 0; turn < 1000; reach(++turn, 1000))
        work();
}

static __attribute__((noinline)) void loadLayers(void) {
    for (size_t turn = 0, turns = room() / 10 * 9 / (16 * MIB); turn < turns; reach(++turn, turns))
        take(16 * MIB);
}

static void ring_of_frames(void) {
    static CUdeviceptr ring[MOST_KEPT];
    size_t count = room() / 10 * 6 / (16 * MIB), turns = 4 * count;
    for (size_t turn = 0; turn < turns; reach(++turn, turns)) {
        work();
        if (turn >= count)
            cuMemFree(ring[turn % count]);
        ring[turn % count] = take(16 * MIB);
    }
}

int main(int count, char **arguments) {
    static const struct {
        const char *name;
        void (*run)(void);
    } cases[] = {{"forgotten_free", forgotten_free},
                 {"nothing_else", nothing_else},
                 {"on_an_error_path", on_an_error_path},
                 {"stream_ordered", stream_ordered},
                 {"in_own_pool", in_own_pool},
                 {"steady", steady},
                 {"loading", loadLayers},
                 {"ring_of_frames", ring_of_frames}};
    CUcontext context = NULL;
    if (count < 4 || cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context))
        return 2;
    srandom((unsigned)strtoul(arguments[2], NULL, 10));
    seconds = strtod(arguments[3], NULL);
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        if (strcmp(cases[i].name, arguments[1]) == 0) {
            cases[i].run();
            if (count > 4)
                take(room() + 64 * MIB);
            return 0;
        }
    return 2;
}
