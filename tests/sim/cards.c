#include "cards.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <unistd.h>

enum { MAX_PROCESSES = 256, MIB = 1 << 20 };

struct account {
    pid_t pid;
    uint64_t bytes[1 + MAX_CARDS]; /* the host first */
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct account *accounts;
static uint64_t capacities[1 + MAX_CARDS], contexts[1 + MAX_CARDS], context_cost;
static int card_count;

static const char *setting(const char *name, const char *otherwise) {
    return getenv(name) ?: otherwise;
}

static uint64_t mebibytes(const char *text, char **rest) { return strtoull(text, rest, 10) * MIB; }

__attribute__((constructor)) static void read_settings(void) {
    char *next = (char *)setting("SIMGPU_CARDS_MIB", "8192");
    while (*next && card_count < MAX_CARDS) {
        capacities[1 + card_count++] = mebibytes(next, &next);
        next += *next == ',';
    }
    capacities[0] = mebibytes(setting("SIMGPU_PINNED_MIB", "65536"), NULL);
    context_cost = mebibytes(setting("SIMGPU_CONTEXT_MIB", "256"), NULL);
}

static int lock_accounts(void) {
    pthread_mutex_lock(&mutex);
    size_t size = MAX_PROCESSES * sizeof *accounts;
    const char *path = getenv("SIMGPU_STATE");
    int fd = path ? open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600) : -1;
    if (path && (fd < 0 || flock(fd, LOCK_EX) != 0 || ftruncate(fd, (off_t)size) != 0))
        err(EXIT_FAILURE, "simulated GPU: %s", path);
    if (!accounts)
        accounts = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | (path ? 0 : MAP_ANONYMOUS),
                        fd, 0);
    if (accounts == MAP_FAILED)
        err(EXIT_FAILURE, "simulated GPU");
    return fd;
}

static void unlock_accounts(int fd) {
    if (fd >= 0) {
        flock(fd, LOCK_UN); /* the mapping would keep it past the close */
        close(fd);
    }
    pthread_mutex_unlock(&mutex);
}

/* As on a real card, a dead process's memory comes back. */
static struct account *own_account(void) {
    int saved_errno = errno;
    pid_t self = getpid();
    struct account *own = NULL, *unused = NULL;
    for (struct account *account = accounts; account < accounts + MAX_PROCESSES; account++) {
        if (account->pid == self)
            own = account;
        else if (account->pid && kill(account->pid, 0) != 0)
            *account = (struct account){0};
        if (!account->pid && !unused)
            unused = account;
    }
    if (!own && !unused)
        errx(EXIT_FAILURE, "simulated GPU: too many processes");
    own = own ?: unused;
    own->pid = self;
    errno = saved_errno;
    return own;
}

static uint64_t free_bytes(int place) {
    uint64_t left = capacities[1 + place];
    for (int i = 0; i < MAX_PROCESSES; i++)
        left -= accounts[i].bytes[1 + place];
    return left;
}

int cards_count(void) { return card_count; }

uint64_t cards_capacity(int place) { return capacities[1 + place]; }

uint64_t cards_free(int place) {
    int fd = lock_accounts();
    own_account();
    uint64_t bytes = free_bytes(place);
    unlock_accounts(fd);
    return bytes;
}

bool cards_take(int place, uint64_t bytes) {
    int fd = lock_accounts();
    struct account *own = own_account();
    bool fits = bytes <= free_bytes(place);
    if (fits)
        own->bytes[1 + place] += bytes;
    unlock_accounts(fd);
    return fits;
}

void cards_give_back(int place, uint64_t bytes) {
    int fd = lock_accounts();
    own_account()->bytes[1 + place] -= bytes;
    unlock_accounts(fd);
}

bool cards_open_context(int ordinal) {
    int fd = lock_accounts();
    struct account *own = own_account();
    uint64_t cost = context_cost - contexts[1 + ordinal];
    bool fits = cost <= free_bytes(ordinal);
    if (fits) {
        own->bytes[1 + ordinal] += cost;
        contexts[1 + ordinal] += cost;
    }
    unlock_accounts(fd);
    return fits;
}

uint64_t simgpu_bytes_held(int place) {
    int fd = lock_accounts();
    uint64_t bytes = own_account()->bytes[1 + place] - contexts[1 + place];
    unlock_accounts(fd);
    return bytes;
}

CUresult injected_error(const char *function) {
    static _Atomic long calls;
    const char *rule = setting("SIMGPU_FAIL", "");
    size_t length = strlen(function);
    if (strncmp(rule, function, length) != 0 || rule[length] != ':')
        return CUDA_SUCCESS;
    char *rest = NULL;
    long nth = strtol(rule + length + 1, &rest, 10);
    return ++calls == nth ? (CUresult)strtol(rest + 1, NULL, 10) : CUDA_SUCCESS;
}
