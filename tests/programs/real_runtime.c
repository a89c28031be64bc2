/* NVIDIA's runtime looks up the whole driver and then gives up, because the simulated one has no
 * private tables. So this looks at the pointers that it has stored.
 *     real_runtime             prints where the runtime keeps cuMemAlloc and cuMemHostAlloc
 *     real_runtime AT AT       allocates 3 MiB and pins 5 MiB through what it keeps there */
#include <cuda.h>
#include <cudaTypedefs.h>
#include <cuda_runtime_api.h>
#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>

static void **data_start, **data_end;

static int find_runtime_data(struct dl_phdr_info *module, size_t size, void *runtime_base) {
    for (int i = 0; module->dlpi_addr == (uintptr_t)runtime_base && i < module->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &module->dlpi_phdr[i];
        if (segment->p_type == PT_LOAD && (segment->p_flags & PF_W)) {
            data_start = (void **)((module->dlpi_addr + segment->p_vaddr) & ~(uintptr_t)7);
            data_end = data_start + segment->p_memsz / sizeof(void *);
        }
    }
    return 0;
}

static void print_slot_of(void *driver, const char *symbol) {
    void *(*own_function)(const char *) = dlsym(driver, "simgpu_function");
    for (void **slot = data_start; slot < data_end; slot++)
        if (*slot == own_function(symbol))
            printf("%td\n", slot - data_start);
}

int main(int count, char **arguments) {
    void *driver = dlopen("libcuda.so.1", RTLD_NOW); /* or the runtime would unload it */
    void *unused = NULL;
    Dl_info runtime;
    if (!driver || cudaMalloc(&unused, 1) == cudaSuccess || !dladdr((void *)cudaMalloc, &runtime))
        return EXIT_FAILURE;
    dl_iterate_phdr(find_runtime_data, runtime.dli_fbase);
    if (count == 1) {
        print_slot_of(driver, "cuMemAlloc_v2");
        print_slot_of(driver, "cuMemHostAlloc");
        return EXIT_SUCCESS;
    }

    PFN_cuDevicePrimaryCtxRetain_v7000 retain = dlsym(driver, "cuDevicePrimaryCtxRetain");
    PFN_cuCtxSetCurrent_v4000 enter = dlsym(driver, "cuCtxSetCurrent");
    PFN_cuMemAlloc_v3020 allocate = data_start[strtol(arguments[1], NULL, 10)];
    PFN_cuMemHostAlloc_v2020 pin = data_start[strtol(arguments[2], NULL, 10)];
    CUcontext context = NULL;
    return retain(&context, 0) || enter(context) || allocate(&(CUdeviceptr){0}, 3 << 20) ||
           pin(&unused, 5 << 20, 0);
}
