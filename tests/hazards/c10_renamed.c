/* libc10 as it is when a packager has given it another name. */
#include "gpu.h"

void c10_report_block(void *address, int64_t bytes, size_t allocated, size_t reserved,
                      struct c10_device device) {
    if (getenv("C10_PRINTS"))
        printf("block %ld %zu %zu %d %d\n", bytes, allocated, reserved, device.type, device.index);
}

void c10_report_oom(int64_t bytes, size_t allocated, size_t reserved, struct c10_device device) {
    if (getenv("C10_PRINTS"))
        printf("oom %ld %zu %zu %d %d\n", bytes, allocated, reserved, device.type, device.index);
}
