/* A program with a pool of its own, which it describes through oomtrace.h. */
#include <cuda.h>
#include <oomtrace.h>
#include <stdio.h>

int main(void) {
    const size_t mib = 1 << 20;
    CUcontext context = NULL;
    CUdeviceptr arena = 0, table = 0;
    if (cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context))
        return 9;
    oomtrace_phase("loading");
    if (cuMemAlloc(&arena, 4000 * mib) || cuMemAlloc(&table, 100 * mib))
        return 9;
    const char *pool = (const char *)arena;
    oomtrace_block_alloc(pool, 1000 * mib);
    oomtrace_block_alloc(pool + 1000 * mib, 2500 * mib);
    oomtrace_block_alloc(pool + 3500 * mib, 300 * mib);
    oomtrace_label(pool, "weights");
    oomtrace_label(pool + 1000 * mib, "scratch");
    oomtrace_label((const void *)table, "look-up \033[2Jtable");
    oomtrace_report();

    oomtrace_phase("step 1");
    oomtrace_block_free(pool + 1000 * mib);
    oomtrace_block_alloc(pool + 1000 * mib, 10 * mib);
    printf("dlerror %s\n", dlerror() ? "set" : "clear");
    return cuMemAlloc(&table, 5000 * mib) != CUDA_SUCCESS;
}
