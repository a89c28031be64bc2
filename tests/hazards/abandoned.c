/* Threads that are taken out of the recorder, again and again, as they report blocks. The main
 * thread then goes on to allocate, to use the loader, and to be refused. abandoned
 * cancel|jump|thread-exit|strand [in-a-call|in-a-block]
 * With the last, the main thread itself calls the driver, or reports blocks, until a signal
 * strikes. */
#include "gpu.h"

#include <link.h>
#include <oomtrace.h>
#include <semaphore.h>
#include <setjmp.h>
#include <signal.h>

enum { ROUNDS = 300, HANG_S = 100 };

static const char *way;
static sem_t busy, struck;
static __thread sigjmp_buf way_out;

static void strike(int signal) {
    sem_post(&struck);
    if (strcmp(way, "jump") == 0)
        siglongjmp(way_out, 1);
    if (strcmp(way, "thread-exit") == 0)
        pthread_exit(NULL); /* NOLINT(bugprone-signal-handler,cert-sig30-c): programs do it */
    for (;;)
        pause();
}

static void require_cancellable(void) {
    int state = 0;
    pthread_setcancelstate(PTHREAD_CANCEL_ENABLE, &state);
    REQUIRE(state == PTHREAD_CANCEL_ENABLE);
}

static void record_until_struck(const char *where, void *block) {
    while (!sigsetjmp(way_out, true)) {
        if (strcmp(where, "in-a-call") == 0) {
            cuMemFree(allocate(1));
        } else {
            oomtrace_block_alloc(block, MIB);
            oomtrace_block_free(block);
        }
    }
    require_cancellable();
}

static void *report_blocks(void *block) {
    if (sigsetjmp(way_out, true)) {
        require_cancellable();
        return NULL;
    }
    /* The first few take the slow paths, and with them libc's locks, which no program may leave. */
    for (int i = 0;; i++) {
        oomtrace_block_alloc(block, MIB);
        oomtrace_block_free(block);
        if (i == 10) {
            sem_post(&busy);
            pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, NULL); /* NOLINT(cert-pos47-c) */
        }
    }
}

static int stop_at_once(struct dl_phdr_info *module, size_t size, void *unused) { return 1; }

int main(int count, char **arguments) {
    way = arguments[1];
    REQUIRE(!sem_init(&busy, 0, 0) && !sem_init(&struck, 0, 0) &&
            signal(SIGUSR1, strike) != SIG_ERR);
    alarm(HANG_S);
    use_gpu();
    void *block = (void *)allocate(4);
    if (count > 2)
        record_until_struck(arguments[2], block);
    bool strands = strcmp(way, "strand") == 0;
    for (int i = 0; i < (strands ? ROUNDS / 10 : ROUNDS); i++) {
        pthread_t thread;
        REQUIRE(!pthread_create(&thread, NULL, report_blocks, block));
        sem_wait(&busy);
        usleep(100);
        if (strcmp(way, "cancel") == 0) {
            pthread_cancel(thread);
        } else {
            pthread_kill(thread, SIGUSR1);
            sem_wait(&struck);
        }
        REQUIRE(strands || !pthread_join(thread, NULL));
        oomtrace_block_free(block);
    }
    dl_iterate_phdr(stop_at_once, NULL);
    allocate(7);
    return (int)cuMemAlloc(&(CUdeviceptr){0}, 9000 * MIB);
}
