/* In a dry run, each block that PyTorch's allocator hands out holds zeros. A kernel leaves its
 * output unwritten, so what an earlier tensor left there could otherwise be read as a size or an
 * index. */
#include "sim/notes.h"
#include "sim/pages.h"

#include <dlfcn.h>
#include <stdint.h>

/* c10::reportMemoryUsageToProfiler, which the allocator calls for each block. */
#define REPORT_BLOCK "_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE"

struct torch_device {
    int8_t type, index;
};
enum { TORCH_DEVICE_CUDA = 1 };

typedef void report_function(void *address, int64_t bytes, size_t allocated, size_t reserved,
                             struct torch_device device);
report_function report_block __asm__(REPORT_BLOCK);

static _Atomic bool clears;

/* Python may have loaded PyTorch outside the global scope, where RTLD_NEXT does not look. */
static report_function *find_next(void) {
    clears = is_dry_run();
    /* A preload's dlsym would answer RTLD_NEXT from its own place, and so come back here. */
    void *(*find)(void *, const char *) = dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.2.5");
    void *next = find(RTLD_NEXT, REPORT_BLOCK);
    void *library = next ? NULL : dlopen("libc10.so", RTLD_LAZY | RTLD_NOLOAD);
    return library ? find(library, REPORT_BLOCK) : next;
}

void report_block(void *address, int64_t bytes, size_t allocated, size_t reserved,
                  struct torch_device device) {
    static report_function *_Atomic next;
    if (!next)
        next = find_next();
    if (clears && device.type == TORCH_DEVICE_CUDA && bytes > 0)
        pages_clear(address, (size_t)bytes);
    if (next)
        next(address, bytes, allocated, reserved, device);
}
