// Tries for a workspace and makes do without, as PyTorch's cuDNN code does.
#include <c10/core/Allocator.h>

extern "C" bool try_workspace(size_t bytes) {
    try {
        c10::GetAllocator(c10::DeviceType::CUDA)->allocate(bytes);
        return true;
    } catch (const c10::OutOfMemoryError &) {
        return false;
    }
}
