/* Replaces random ones of a set of allocations, and keeps the truth about them in a file:
 *     shuffling blocks|shaped|driver|mixed SEED LEDGER
 * The ledger is the number of the slot that is being changed, and then each slot's size.
 * It obeys each line of its input, and then prints "done". */
#include <cuda.h>
#include <dlfcn.h>
#include <err.h>
#include <fcntl.h>
#include <oomtrace.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum { SLOTS = 100, SLOT_BYTES = 64 << 10, SPIKE_BYTES = 64 << 20, MIXED_TURN = 3000 };

enum { MARKED_SHARE = 500 };

static struct { _Atomic uint64_t changing, sizes[SLOTS]; } * ledger;

static const char *kind;
static unsigned seed;
static CUcontext context;
static CUdeviceptr arena, direct[SLOTS];

static bool is_kind(const char *name) { return strcmp(kind, name) == 0; }

static const void *block_at(size_t slot) { return (const char *)arena + slot * SLOT_BYTES; }

static void take(size_t slot, size_t bytes, bool is_direct) {
    if (is_direct && cuMemAlloc(&direct[slot], bytes))
        errx(EXIT_FAILURE, "refused");
    if (!is_direct && is_kind("shaped"))
        oomtrace_pool_alloc_shaped("", block_at(slot), bytes, "uint8", &bytes, 1);
    else if (!is_direct)
        oomtrace_block_alloc(block_at(slot), bytes);
}

/* So that a stack shows whether it is its allocation's own. */
__attribute__((noinline)) void take_even(size_t slot, size_t bytes, bool is_direct) {
    take(slot, bytes, is_direct);
    ledger->sizes[slot] = bytes;
}

__attribute__((noinline)) void take_odd(size_t slot, size_t bytes, bool is_direct) {
    take(slot, bytes | 1, is_direct);
    ledger->sizes[slot] = bytes | 1;
}

static void give_back(size_t slot) {
    if (direct[slot])
        cuMemFree(direct[slot]);
    else if (ledger->sizes[slot] && is_kind("shaped"))
        oomtrace_pool_free("", block_at(slot));
    else if (ledger->sizes[slot])
        oomtrace_block_free(block_at(slot));
    direct[slot] = 0;
    ledger->sizes[slot] = 0;
}

static void *shuffle(void *count) {
    cuCtxSetCurrent(context);
    for (size_t done = 0; done < (size_t)count; done++) {
        size_t slot = (size_t)rand_r(&seed) % SLOTS;
        size_t bytes = 1 + (size_t)rand_r(&seed) % (SLOT_BYTES - 1);
        ledger->changing = slot;
        give_back(slot);
        bool is_direct = is_kind("driver") || (is_kind("mixed") && done / MIXED_TURN % 2);
        (bytes % 2 ? take_odd : take_even)(slot, bytes, is_direct);
        if (bytes % MARKED_SHARE == 0) {
            oomtrace_label(is_direct ? (const void *)direct[slot] : block_at(slot), "round");
            oomtrace_phase("going round");
        }
    }
    return NULL;
}

static void *shuffle_cancelled(void *count) {
    /* As ctypes finds it, which no preload sees. */
    int (*cancel)(pthread_t) = dlsym(dlopen("libpthread.so.0", RTLD_NOW), "pthread_cancel");
    cancel(pthread_self());
    return shuffle(count);
}

static void obey(const char *word, void *count) {
    pthread_t thread;
    void *result = NULL;
    CUdeviceptr unused = 0;
    if (strcmp(word, "shuffle") == 0) {
        shuffle(count);
    } else if (strcmp(word, "thread") == 0) {
        pthread_create(&thread, NULL, shuffle_cancelled, count);
        if (pthread_join(thread, &result) != 0 || result == PTHREAD_CANCELED)
            errx(EXIT_FAILURE, "a call was a cancellation point");
    } else if (strcmp(word, "spike") == 0) {
        oomtrace_block_alloc(block_at(SLOTS), SPIKE_BYTES);
        oomtrace_block_free(block_at(SLOTS));
    } else if (strcmp(word, "leak") == 0) {
        cuMemAlloc(&unused, 1);
    } else if (strcmp(word, "refuse") == 0) {
        cuMemAlloc(&unused, (size_t)1 << 42);
        oomtrace_give_up();
    } else if (strcmp(word, "exec") == 0) {
        execlp("sh", "sh", "-c", "echo done; read line", NULL);
    }
}

int main(int count, char **arguments) {
    kind = arguments[1];
    seed = (unsigned)strtoul(arguments[2], NULL, 10);
    int fd = open(arguments[3], O_RDWR | O_CREAT | O_TRUNC, 0600);
    if (ftruncate(fd, sizeof *ledger) != 0 ||
        (ledger = mmap(NULL, sizeof *ledger, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0)) ==
            MAP_FAILED)
        err(EXIT_FAILURE, "%s", arguments[3]);
    if (cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context) ||
        cuMemAlloc(&arena, SLOTS * SLOT_BYTES + SPIKE_BYTES))
        errx(EXIT_FAILURE, "no GPU");
    for (char line[64]; fgets(line, sizeof line, stdin);) {
        char *number = line + strcspn(line, " \n");
        *number++ = 0;
        obey(line, (void *)strtoul(number, NULL, 10));
        if (puts("done") == EOF || fflush(stdout))
            return EXIT_FAILURE;
    }
    return EXIT_SUCCESS;
}
