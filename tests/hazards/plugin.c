/* Built twice, to be loaded in turn at one address. */
#include "gpu.h"

#ifndef NAME
#define NAME first
#define FRAME_BYTES 256
#endif

static __attribute__((noinline)) void NAME(void) {
    volatile char frame[FRAME_BYTES];
    for (int i = 0; i < FRAME_BYTES; i++)
        frame[i] = 0;
    allocate(FRAME_BYTES + frame[0]);
    frame[0] = 1;
}

int main(void) {
    use_gpu();
    NAME();
    printf("%p\n", (void *)NAME);
    return 0;
}
