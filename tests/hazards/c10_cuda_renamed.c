/* An allocator that reports to the renamed libc10. */
#include "gpu.h"

int main(void) {
    struct c10_device gpu = {1, 0};
    use_gpu();
    char *segment = (char *)allocate(20);
    c10_report_block(segment, 3 * MIB, 3 * MIB, 20 * MIB, gpu);
    c10_report_block(segment + 3 * MIB, 5 * MIB, 8 * MIB, 20 * MIB, gpu);
    c10_report_block(segment, -3 * (int64_t)MIB, 5 * MIB, 20 * MIB, gpu);
    c10_report_oom(9000 * MIB, 5 * MIB, 20 * MIB, gpu);
    return 0;
}
