#include "sim/driver/cards.h"

#include <ctype.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_PROCESSES = SIMGPU_MAX_PROCESSES, MIB = 1 << 20 };

struct account {
    pid_t pid, thread;
    ino_t namespace; /* of its pid */
    int container;
    enum simgpu_client client;
    uint64_t bytes[1 + MAX_CARDS];    /* by column: the host, then each physical card */
    unsigned contexts[1 + MAX_CARDS]; /* how many; their cost is part of the bytes */
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct account *accounts;
static uint64_t capacities[1 + MAX_CARDS], context_cost, spill;
static int card_count, visible_count, visible[MAX_CARDS];

static const char *setting(const char *name, const char *otherwise) {
    return getenv(name) ?: otherwise;
}

static uint64_t mebibytes(const char *text, char **rest) { return strtoull(text, rest, 10) * MIB; }

static void read_settings(void) {
    char *next = (char *)setting("SIMGPU_CARDS_MIB", "8192");
    while (*next && card_count < MAX_CARDS) {
        capacities[1 + card_count++] = mebibytes(next, &next);
        next += *next == ',';
    }
    capacities[0] = mebibytes(setting("SIMGPU_PINNED_MIB", "65536"), NULL);
    context_cost = mebibytes(setting("SIMGPU_CONTEXT_MIB", "256"), NULL);
    spill = mebibytes(setting("SIMGPU_SPILL_MIB", "0"), NULL);
}

/* As in the real driver, the list ends at the first entry that names no card. An empty list hides
 * nothing here, because it is how one turns from a real GPU to this one. */
static void choose_visible(void) {
    char *next = (char *)setting("CUDA_VISIBLE_DEVICES", "");
    if (!*next)
        next = "0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15";
    while (isdigit(*next) && visible_count < card_count) {
        long card = strtol(next, &next, 10);
        if (card >= card_count)
            return;
        visible[visible_count++] = (int)card;
        next += *next == ',';
    }
}

/* Programs set CUDA_VISIBLE_DEVICES for themselves, and a test's forked child sets the rest, so
 * nothing is read until it is needed. */
int simgpu_card_count(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_settings);
    return card_count;
}

int cards_count(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    simgpu_card_count();
    pthread_once(&once, choose_visible);
    return visible_count;
}

bool cards_exist(int ordinal) { return ordinal >= 0 && ordinal < cards_count(); }

int cards_physical(int ordinal) { return cards_exist(ordinal) ? visible[ordinal] : -1; }

static int column_of(int place) { return 1 + cards_physical(place); }

static int lock_accounts(void) {
    simgpu_card_count();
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

static ino_t own_namespace(void) {
    static struct stat link;
    if (!link.st_ino && stat("/proc/self/ns/pid", &link) != 0)
        link.st_ino = 1;
    return link.st_ino;
}

static struct account new_account(void) {
    static const char *const clients[] = {"compute",    "graphics",   "compute+graphics",
                                          "mps-client", "mps-server", "unlisted"};
    struct account account = {.pid = getpid(),
                              .thread = gettid(),
                              .namespace = own_namespace(),
                              .container =
                                  (int)strtol(setting("SIMHOST_CONTAINER", "0"), NULL, 10)};
    for (; account.client <= SIMGPU_UNLISTED; account.client++)
        if (strcmp(clients[account.client], setting("SIMGPU_CLIENT", "compute")) == 0)
            return account;
    errx(EXIT_FAILURE, "simulated GPU: unknown SIMGPU_CLIENT");
}

/* As on a real card, a dead process's memory comes back, once one of its own namespace looks. */
static struct account *own_account(void) {
    int saved_errno = errno;
    pid_t self = getpid();
    ino_t namespace = own_namespace();
    struct account *own = NULL, *unused = NULL;
    for (struct account *account = accounts; account < accounts + MAX_PROCESSES; account++) {
        bool is_near = account->pid && account->namespace == namespace;
        if (is_near && account->pid == self)
            own = account;
        else if (is_near && kill(account->pid, 0) != 0)
            *account = (struct account){0};
        if (!account->pid && !unused)
            unused = account;
    }
    if (!own && !unused)
        errx(EXIT_FAILURE, "simulated GPU: too many processes");
    if (!own)
        *unused = new_account();
    errno = saved_errno;
    return own ?: unused;
}

static uint64_t left_of(uint64_t limit, int column) {
    uint64_t used = 0;
    for (int i = 0; i < MAX_PROCESSES; i++)
        used += accounts[i].bytes[column];
    return used < limit ? limit - used : 0;
}

uint64_t simgpu_card_capacity(int card) {
    return card < simgpu_card_count() ? capacities[1 + card] : 0;
}

uint64_t simgpu_card_free(int card) {
    int fd = lock_accounts();
    own_account();
    uint64_t bytes = left_of(capacities[1 + card], 1 + card);
    unlock_accounts(fd);
    return bytes;
}

/* Pins come out of SIMGPU_RAM_MIB, and the kernel kills the process that takes too much. */
static void charge_ram(void) {
    uint64_t total = mebibytes(setting("SIMGPU_RAM_MIB", "0"), NULL), left = left_of(total, 0);
    if (total && !left)
        (void)raise(SIGKILL);
    char path[PATH_MAX];
    (void)snprintf(path, sizeof path, "%s/proc/meminfo", setting("SIMHOST_ROOT", ""));
    FILE *file = total && getenv("SIMHOST_ROOT") ? fopen(path, "we") : NULL;
    if (file) {
        (void)fprintf(file, "MemTotal: %lu kB\nMemAvailable: %lu kB\n", total >> 10, left >> 10);
        (void)fclose(file);
    }
}

static bool take(int place, uint64_t bytes, unsigned contexts) {
    int column = column_of(place), fd = lock_accounts();
    struct account *own = own_account();
    bool fits = bytes <= left_of(capacities[column] + (column ? spill : 0), column);
    if (fits) {
        own->bytes[column] += bytes;
        own->contexts[column] += contexts;
    }
    charge_ram();
    unlock_accounts(fd);
    return fits;
}

static void give_back(int place, uint64_t bytes, unsigned contexts) {
    int column = column_of(place), fd = lock_accounts();
    struct account *own = own_account();
    own->bytes[column] -= bytes;
    own->contexts[column] -= contexts;
    charge_ram();
    unlock_accounts(fd);
}

bool cards_take(int place, uint64_t bytes) { return take(place, bytes, 0); }
void cards_give_back(int place, uint64_t bytes) { give_back(place, bytes, 0); }
bool cards_open_context(int ordinal) {
    return cards_exist(ordinal) && take(ordinal, context_cost, 1);
}
void cards_close_context(int ordinal) { give_back(ordinal, context_cost, 1); }

uint64_t simgpu_bytes_held(int place) {
    if (place != SIMGPU_HOST && !cards_exist(place))
        return 0;
    int column = column_of(place), fd = lock_accounts();
    const struct account *own = own_account();
    uint64_t bytes = own->bytes[column] - own->contexts[column] * context_cost;
    unlock_accounts(fd);
    return bytes;
}

unsigned simgpu_card_users(int card, struct simgpu_user users[SIMGPU_MAX_PROCESSES]) {
    int fd = lock_accounts();
    own_account();
    unsigned count = 0;
    for (struct account *account = accounts; account < accounts + MAX_PROCESSES; account++)
        if (account->bytes[1 + card] || account->contexts[1 + card])
            users[count++] = (struct simgpu_user){account->pid, account->thread, account->container,
                                                  account->client, account->bytes[1 + card]};
    unlock_accounts(fd);
    return count;
}

static _Atomic int64_t managed_bytes;

void cards_add_managed(int64_t bytes) { managed_bytes += bytes; }

uint64_t simgpu_managed_bytes(void) { return (uint64_t)managed_bytes; }

bool simgpu_is_mig(void) { return strtol(setting("SIMGPU_MIG", "0"), NULL, 10); }
