/* A renderer that keeps every frame it has drawn, until the card is full. */
#include <cuda.h>
#include <stdio.h>
#include <stdlib.h>

static void check(CUresult status, const char *action) {
    if (status == CUDA_SUCCESS)
        return;
    const char *reason = "unknown error";
    cuGetErrorString(status, &reason);
    (void)fprintf(stderr, "render: cannot %s: %s\n", action, reason);
    exit(EXIT_FAILURE);
}

static __attribute__((noinline)) void load_scene(size_t card_bytes) {
    CUdeviceptr geometry = 0, textures = 0;
    void *upload_buffer = NULL;
    check(cuMemAlloc(&geometry, card_bytes / 8), "load the geometry");
    check(cuMemAlloc(&textures, card_bytes / 5), "load the textures");
    check(cuMemHostAlloc(&upload_buffer, 64 << 20, 0), "pin the upload buffer");
}

static inline __attribute__((always_inline)) void new_image(size_t bytes) {
    CUdeviceptr image = 0;
    check(cuMemAlloc(&image, bytes), "draw a frame");
}

static __attribute__((noinline)) void draw_frames(size_t card_bytes) {
    for (int frame = 0; frame < 100; frame++)
        new_image(card_bytes / 24);
}

int main(void) {
    CUdevice device = 0;
    CUcontext context = NULL;
    size_t card_bytes = 0;
    check(cuInit(0), "start CUDA");
    check(cuDeviceGet(&device, 0), "find a GPU");
    check(cuDevicePrimaryCtxRetain(&context, device), "make a context");
    check(cuCtxSetCurrent(context), "enter the context");
    check(cuDeviceTotalMem(&card_bytes, device), "size the card");
    load_scene(card_bytes);
    draw_frames(card_bytes);
    return EXIT_SUCCESS;
}
