/* A thread whose cancellation is pending reports blocks, from the process's first event until the
 * trace has grown and been compacted. Any cancellation point on the way would end it early.
 *     cancelled BLOCKS [spared]
 * With the last, nothing is cancelled, so the recorder takes its quickest path. */
#include "gpu.h"

#include <oomtrace.h>

static long wanted, reported;
static int is_spared;

static void *report_blocks(void *unused) {
    REQUIRE(is_spared || !pthread_cancel(pthread_self()));
    for (; reported < wanted; reported++) {
        const void *block = (void *)((uintptr_t)(reported % 100 + 1) * 2 * MIB);
        errno = EDOM;
        oomtrace_block_alloc(block, MIB);
        if (reported < wanted - 1)
            oomtrace_block_free(block);
        if (errno != EDOM)
            return NULL;
    }
    pthread_testcancel();
    return NULL;
}

int main(int count, char **arguments) {
    pthread_t thread;
    void *result = NULL;
    REQUIRE(count >= 2);
    is_spared = count > 2;
    wanted = strtol(arguments[1], NULL, 10);
    REQUIRE(!pthread_create(&thread, NULL, report_blocks, NULL) && !pthread_join(thread, &result));
    printf("%s after %ld\n", result == PTHREAD_CANCELED ? "cancelled" : "returned", reported);
    return EXIT_SUCCESS;
}
