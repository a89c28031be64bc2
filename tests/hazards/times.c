/* Reports blocks at uneven intervals, and prints the monotonic clock from before and after each. */
#include "gpu.h"

#include <oomtrace.h>
#include <time.h>

enum { BLOCKS = 4000 };

static long long now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

int main(void) {
    static long long before[BLOCKS], after[BLOCKS];
    for (int i = 0; i < BLOCKS; i++) {
        before[i] = now_ns();
        oomtrace_block_alloc((void *)((uintptr_t)(i + 1) * MIB), MIB);
        after[i] = now_ns();
        while (now_ns() < after[i] + i % 30 * 1000LL)
            ;
    }
    for (int i = 0; i < BLOCKS; i++)
        printf("%lld %lld\n", before[i], after[i]);
    return EXIT_SUCCESS;
}
