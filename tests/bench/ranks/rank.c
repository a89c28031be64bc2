/* One rank of a job. It takes LIVE blocks, records PAIRS allocations and frees, says so, and waits
 * for a letter of input. On "f" it fails for want of memory; on any other it exits with 0.
 *     rank LIVE PAIRS */
#include <cuda.h>
#include <err.h>
#include <oomtrace.h>
#include <stdio.h>
#include <stdlib.h>

enum { SMALL = 512, LARGE = 4 << 20, IN_A_STEP = 100, ARENA = 1 << 30 };

int main(int count, char **arguments) {
    long live = strtol(arguments[1], NULL, 10), pairs = strtol(arguments[2], NULL, 10);
    CUcontext context = NULL;
    CUdeviceptr arena = 0;
    if (cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context) ||
        cuMemAlloc(&arena, ARENA))
        errx(EXIT_FAILURE, "no GPU");
    const char *next = (const char *)arena;
    for (long i = 0; i < live; i++, next += SMALL)
        oomtrace_block_alloc(next, SMALL);
    for (long done = 0; done < pairs; done += IN_A_STEP) {
        for (size_t i = 0; i < IN_A_STEP; i++)
            oomtrace_block_alloc(next + i * LARGE, LARGE);
        for (size_t i = 0; i < IN_A_STEP; i++)
            oomtrace_block_free(next + i * LARGE);
    }
    puts("ready");
    (void)fflush(stdout);
    return getchar() == 'f' && cuMemAlloc(&arena, (size_t)ARENA << 10);
}
