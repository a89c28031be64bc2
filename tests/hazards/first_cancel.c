/* The process's first pthread_cancel comes while a signal handler holds its victim up, often in the
 * middle of a record. The handler then reaches a cancellation point. */
#include "gpu.h"

#include <oomtrace.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/syscall.h>
#include <time.h>

enum { WARM_BLOCKS = 1000, HELD_UP_MS = 20, HANG_S = 100 };

static sem_t busy, struck;

static void dawdle_and_write(int signal) {
    sem_post(&struck);
    /* NOLINTNEXTLINE(bugprone-signal-handler,cert-sig30-c): nanosleep is a cancellation point */
    syscall(SYS_nanosleep, &(struct timespec){.tv_nsec = HELD_UP_MS * 1000000L}, NULL);
    (void)!write(STDOUT_FILENO, "", 0);
}

static void *report_blocks(void *block) {
    for (long i = 1;; i++) {
        errno = EDOM;
        oomtrace_block_alloc(block, MIB);
        oomtrace_block_free(block);
        REQUIRE(errno == EDOM);
        if (i == WARM_BLOCKS)
            sem_post(&busy);
        if (i % WARM_BLOCKS == 0)
            pthread_testcancel();
    }
    return NULL;
}

int main(void) {
    REQUIRE(!sem_init(&busy, 0, 0) && !sem_init(&struck, 0, 0) &&
            signal(SIGUSR1, dawdle_and_write) != SIG_ERR);
    alarm(HANG_S);
    pthread_t thread;
    void *result = NULL;
    REQUIRE(!pthread_create(&thread, NULL, report_blocks, (void *)(4 * MIB)));
    sem_wait(&busy);
    usleep(500);
    pthread_kill(thread, SIGUSR1);
    sem_wait(&struck);
    REQUIRE(!pthread_cancel(thread) && !pthread_join(thread, &result));
    REQUIRE(result == PTHREAD_CANCELED);
    oomtrace_block_free((void *)(4 * MIB));
    oomtrace_block_alloc((void *)MIB, 3 * MIB);
    return EXIT_SUCCESS;
}
