/* Allocates from stacks that look alike, and prints what glibc's backtrace gives for each size.
 * With "closed", the last round runs without libunwind's descriptors, so on remembered stacks only.
 */
#include "gpu.h"

#include <alloca.h>
#include <execinfo.h>
#include <oomtrace.h>
#include <signal.h>
#include <ucontext.h>

#define FRAME static __attribute__((noinline))

enum { ROUNDS = 3, PATHS = 150, PATH_LENGTH = 4, MAX_DEPTH = 256, CHURN = 100000 };

typedef void step(void);
static step *const *path;
static size_t next_size = 1000, alloca_bytes;
static volatile uintptr_t leaf_frame;

FRAME void leaf(void) {
    void *addresses[MAX_DEPTH];
    CUdeviceptr block = 0;
    leaf_frame = (uintptr_t)__builtin_frame_address(0);
    REQUIRE(!cuMemAlloc(&block, ++next_size));
    printf("%zu", next_size);
    for (int i = 1, depth = backtrace(addresses, MAX_DEPTH); i < depth; i++) {
        Dl_info module;
        REQUIRE(dladdr(addresses[i], &module));
        printf(" %td", (char *)addresses[i] - 1 - (char *)module.dli_fbase);
    }
    puts("");
}

/* Nothing writes to these frames, so they keep whatever an earlier stack left there. */
#define GO_ON(frame)                                                                               \
    (*path++)();                                                                                   \
    __asm__ volatile("" ::"r"(frame) : "memory")
#define FIXED(name, bytes)                                                                         \
    FRAME void name(void) {                                                                        \
        char frame[bytes];                                                                         \
        GO_ON(frame);                                                                              \
    }
FIXED(small, 256)
FIXED(small_twin, 256)
FIXED(larger_by_16, 272)
FIXED(larger_by_32, 288)
FIXED(large, 512)
FIXED(huge, 300000)

FRAME void sized(void) {
    char *frame = alloca(alloca_bytes);
    GO_ON(frame);
}

FRAME void realigned(void) {
    _Alignas(256) char frame[64];
    char *more = alloca(alloca_bytes);
    GO_ON(frame);
    __asm__ volatile("" ::"r"(more));
}

static void handle(int signal) { small(); }
FRAME void in_handler(void) { REQUIRE(raise(SIGUSR1) == 0); }

FRAME void in_fiber(void) {
    static _Alignas(16) char stack[1 << 18];
    static ucontext_t fiber, back;
    REQUIRE(getcontext(&fiber) == 0);
    fiber.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    fiber.uc_link = &back;
    makecontext(&fiber, small, 0);
    REQUIRE(swapcontext(&back, &fiber) == 0);
}

FRAME uintptr_t follow(size_t bytes, step *const *steps) {
    alloca_bytes = bytes;
    path = steps;
    GO_ON(steps);
    return leaf_frame;
}

/* Both end at one address, and the second still holds every return address of the first. */
FRAME void follow_traps(void) {
    step *const traps[][3] = {{large, sized, leaf},
                              {small, sized, leaf},
                              {larger_by_32, realigned, leaf},
                              {small, realigned, leaf}};
    uintptr_t ends[4];
    for (volatile int i = 0; i < 4; i++)
        ends[i] = follow(i == 1 ? 512 : 256, traps[i]);
    REQUIRE(ends[0] == ends[1]);
}

FRAME void follow_random_paths(void) {
    step *const choices[] = {small, small_twin, larger_by_16, larger_by_32,
                             large, sized,      realigned};
    unsigned seed = 1;
    for (int i = 0; i < PATHS; i++) {
        step *steps[PATH_LENGTH + 1] = {[PATH_LENGTH] = leaf};
        for (int j = 0; j < PATH_LENGTH; j++)
            steps[j] = choices[(size_t)rand_r(&seed) % (sizeof choices / sizeof *choices)];
        follow((size_t)(1 + rand_r(&seed) % 2) * 256, steps);
    }
}

FRAME void follow_odd_paths(void) {
    step *const odd[][4] = {{small, in_handler, leaf}, {small_twin, in_handler, leaf},
                            {small, in_fiber, leaf},   {small_twin, in_fiber, leaf},
                            {small, huge, leaf},       {small_twin, huge, leaf}};
    for (size_t i = 0; i < sizeof odd / sizeof *odd; i++)
        follow(0, odd[i]);
}

FRAME void *churn(void *block) {
    oomtrace_block_alloc(block, next_size);
    oomtrace_block_free(block);
    return NULL;
}

FRAME void close_below(int end) {
    for (int fd = STDERR_FILENO + 1; fd < end; fd++)
        close(fd);
}

int main(int count, char **arguments) {
    bool closes = strcmp(arguments[1], "closed") == 0;
    /* Compaction drops this block's origin and stack, so every later one gets a new number. */
    pthread_t thread;
    REQUIRE(!pthread_create(&thread, NULL, churn, arguments) && !pthread_join(thread, NULL));
    use_gpu();
    REQUIRE(signal(SIGUSR1, handle) != SIG_ERR);
    for (volatile int round = 1; round <= ROUNDS; round++) {
        close_below(closes * (round == ROUNDS) * 64);
        follow_traps();
        follow_random_paths();
        if (!closes)
            follow_odd_paths();
        /* Enough to have a small trace compacted, which numbers its stacks afresh. */
        for (int i = 0; !closes && i < CHURN; i++)
            churn(arguments);
    }
    return 0;
}
