// Tries for a workspace and makes do without, as PyTorch's cuDNN code does.
#include <c10/core/Allocator.h>

// Its header needs all of CUDA's, and c10::GetAllocator does not know it in old releases.
namespace c10::cuda::CUDACachingAllocator {
extern c10::Allocator *allocator;
}

extern "C" bool try_workspace(size_t bytes) {
    try {
        c10::cuda::CUDACachingAllocator::allocator->allocate(bytes);
        return true;
    } catch (const c10::OutOfMemoryError &) {
        return false;
    }
}
