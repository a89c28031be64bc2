// Three ways to unwind. A libunwind in Python's global scope would break the last two.
#include "gpu.h"

#include <stdexcept>

namespace {

struct Guard {
    const char *name;
    ~Guard() { printf("%s unwound\n", name); }
};

void *throws(void *) {
    try {
        Guard guard{"throw"};
        use_gpu();
        allocate(2);
        throw std::runtime_error("caught");
    } catch (const std::exception &error) {
        puts(error.what());
    }
    return nullptr;
}

void *exits(void *) {
    Guard guard{"exit"};
    use_gpu();
    allocate(3);
    pthread_exit(nullptr);
}

// The request is already pending, so any cancellation point in the recorder would act on it.
void *is_cancelled(void *) {
    Guard guard{"cancel inside the allocation"};
    use_gpu();
    pthread_cancel(pthread_self());
    allocate(4);
    guard.name = "cancel";
    pthread_testcancel();
    guard.name = "no cancel";
    return nullptr;
}

} // namespace

extern "C" void end_threads() {
    for (auto work : {throws, exits, is_cancelled}) {
        pthread_t thread;
        REQUIRE(!pthread_create(&thread, nullptr, work, nullptr) && !pthread_join(thread, nullptr));
    }
}
