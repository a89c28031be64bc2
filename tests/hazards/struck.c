/* Preloaded into Python. A signal strikes as liboomtrace.so calls a chosen function of libc, in the
 * course of a failure. Its handler leaves by longjmp, which restores nothing of the thread. */
#include "gpu.h"

#include <oomtrace.h>
#include <setjmp.h>
#include <signal.h>

static __thread const char *strikes_in;
static jmp_buf way_out;

static void strike_if_chosen(const char *function, const void *caller) {
    Dl_info module;
    if (!strikes_in || strcmp(function, strikes_in) != 0 || !dladdr(caller, &module) ||
        !strstr(module.dli_fname, "liboomtrace.so"))
        return;
    strikes_in = NULL;
    (void)raise(SIGUSR1);
}

#define PASS_ON(function, ...)                                                                     \
    strike_if_chosen(#function, __builtin_return_address(0));                                      \
    return ((__typeof__(&function))dlsym(RTLD_NEXT, #function))(__VA_ARGS__)

int usleep(useconds_t microseconds) { PASS_ON(usleep, microseconds); }

ssize_t write(int fd, const void *data, size_t size) { PASS_ON(write, fd, data, size); }

int pthread_mutex_lock(pthread_mutex_t *mutex) { PASS_ON(pthread_mutex_lock, mutex); }

int pthread_timedjoin_np(pthread_t thread, void **result, const struct timespec *limit) {
    PASS_ON(pthread_timedjoin_np, thread, result, limit);
}

static void jump_out(int signal) { longjmp(way_out, 1); }

static void fail_to_allocate(size_t mib) {
    REQUIRE(cuMemAlloc(&(CUdeviceptr){0}, mib * MIB) == CUDA_ERROR_OUT_OF_MEMORY);
    oomtrace_give_up();
}

static void require_thread_as_it_was(void) {
    int (*holds_gil)(void) = dlsym(RTLD_DEFAULT, "PyGILState_Check");
    REQUIRE(holds_gil());
    int cancel_state = 0;
    pthread_setcancelstate(PTHREAD_CANCEL_ENABLE, &cancel_state);
    REQUIRE(cancel_state == PTHREAD_CANCEL_ENABLE);
    sigset_t blocked;
    pthread_sigmask(SIG_BLOCK, NULL, &blocked);
    REQUIRE(!sigismember(&blocked, SIGPIPE) && !sigismember(&blocked, SIGXFSZ));
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
    cuThreadExchangeStreamCaptureMode(&mode);
    REQUIRE(mode == CU_STREAM_CAPTURE_MODE_GLOBAL);
}

/* Called with the GIL. It is refused 8500 MiB before the jump, and 9000 MiB after. */
void fail_twice(const char *function) {
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = jump_out, .sa_flags = SA_NODEFER}, NULL);
    use_gpu();
    allocate(1);
    if (!setjmp(way_out)) {
        strikes_in = function;
        fail_to_allocate(8500);
        REQUIRE(!"struck");
    }
    require_thread_as_it_was();
    fail_to_allocate(9000);
}
