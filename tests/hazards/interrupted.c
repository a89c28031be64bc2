/* Cancels threads in the write of a signal handler, which strikes as they report blocks. */
#include "gpu.h"

#include <oomtrace.h>
#include <semaphore.h>
#include <signal.h>

enum { THREADS = 20, BLOCKS_BETWEEN_CHECKS = 20000, HANG_S = 100 };

static sem_t busy;

static void write_nothing(int signal) { (void)!write(STDOUT_FILENO, "", 0); }

static void *report_blocks(void *block) {
    sem_post(&busy);
    for (long i = 1;; i++) {
        oomtrace_block_alloc(block, MIB);
        oomtrace_block_free(block);
        if (i % BLOCKS_BETWEEN_CHECKS == 0)
            pthread_testcancel();
    }
    return NULL;
}

int main(void) {
    REQUIRE(!sem_init(&busy, 0, 0) && signal(SIGUSR1, write_nothing) != SIG_ERR);
    alarm(HANG_S);
    oomtrace_block_alloc((void *)MIB, 3 * MIB);
    for (int i = 0; i < THREADS; i++) {
        pthread_t thread;
        REQUIRE(!pthread_create(&thread, NULL, report_blocks, (void *)(4 * MIB)));
        sem_wait(&busy);
        usleep(500);
        pthread_cancel(thread);
        pthread_kill(thread, SIGUSR1);
        REQUIRE(!pthread_join(thread, NULL));
        oomtrace_block_free((void *)(4 * MIB));
    }
    return EXIT_SUCCESS;
}
