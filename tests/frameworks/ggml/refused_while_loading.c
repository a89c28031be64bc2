/* Is refused memory while another thread is inside the loader, waiting for this one. Built with
 * IS_LIBRARY, it is what that thread loads. */
#include <cuda.h>
#include <dlfcn.h>
#include <pthread.h>
#include <semaphore.h>

#ifdef IS_LIBRARY
extern sem_t is_loading, may_go_on;

__attribute__((constructor)) static void wait_in_loader(void) {
    sem_post(&is_loading);
    sem_wait(&may_go_on);
}
#else
sem_t is_loading, may_go_on;

static void *load(void *path) { return dlopen(path, RTLD_NOW); }

int main(int count, char **arguments) {
    CUcontext context = NULL;
    CUdeviceptr address = 0;
    pthread_t loader = 0;
    sem_init(&is_loading, 0, 0);
    sem_init(&may_go_on, 0, 0);
    if (cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context) ||
        cuMemAlloc(&address, 1 << 24) || pthread_create(&loader, NULL, load, arguments[1]))
        return 1;
    sem_wait(&is_loading);
    CUresult status = cuMemAlloc(&address, 1ULL << 40);
    sem_post(&may_go_on);
    pthread_join(loader, NULL);
    return status != CUDA_ERROR_OUT_OF_MEMORY;
}
#endif
