#include "record/native_stack.h"

#include "record/intern.h"
#include "record/loader.h"
#include "record/modules.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define UNW_LOCAL_ONLY
#include <libunwind.h>

struct unwinder {
    __typeof__(unw_backtrace) *backtrace;
    __typeof__(unw_tdep_getcontext) *get_context;
    __typeof__(unw_init_local) *init;
    __typeof__(unw_step) *step;
    __typeof__(unw_get_reg) *get_register;
    __typeof__(unw_flush_cache) *flush;
    unw_addr_space_t *address_space;
    struct {
        int fd;
        ino_t inode; /* 0 if there is no pipe */
    } pipe_ends[2];
};

/* Unwinding takes a lock of the loader's that fork does not reset, so forks wait for it. */
#define FORK_GATE_OPEN PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP
static pthread_rwlock_t fork_gate = FORK_GATE_OPEN;
static __thread bool holds_fork_gate;
static bool forbidden;

static ino_t pipe_inode(int fd) {
    struct stat file;
    return fstat(fd, &file) == 0 && S_ISFIFO(file.st_mode) ? file.st_ino : 0;
}

/* On first use, libunwind opens a pipe with which to probe addresses. If the program closes it and
 * reuses the numbers, libunwind reads, writes and closes the program's files. */
static void find_pipe(struct unwinder *unwinder) {
    enum { SEARCHED = 1024 };
    bool was_open[SEARCHED];
    /* Or the pipe could stand in for a standard stream that is closed. */
    int fillers[STDERR_FILENO + 1], filled = 0;
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            fillers[filled++] = open("/", O_PATH | O_CLOEXEC);
    for (int fd = 0; fd < SEARCHED; fd++)
        was_open[fd] = fcntl(fd, F_GETFD) >= 0;
    void *unused[1];
    unwinder->backtrace(unused, 1);
    while (filled)
        close(fillers[--filled]);
    for (int fd = 0, found = 0; fd < SEARCHED && found < 2; fd++)
        if (!was_open[fd] && pipe_inode(fd) && (fcntl(fd, F_GETFL) & O_NONBLOCK)) {
            unwinder->pipe_ends[found].fd = fd;
            unwinder->pipe_ends[found++].inode = pipe_inode(fd);
        }
}

static bool pipe_is_intact(const struct unwinder *unwinder) {
    for (int i = 0; i < 2; i++)
        if (unwinder->pipe_ends[i].inode &&
            pipe_inode(unwinder->pipe_ends[i].fd) != unwinder->pipe_ends[i].inode)
            return false;
    return true;
}

#define QUOTED(name) #name
#define FIND(library, macro) loader_find(library, QUOTED(macro))

/* Linked, or loaded globally, libunwind would take over C++ exceptions and break pthread_exit. */
static struct unwinder load(void) {
    void *library = loader_open("libunwind.so.8");
    if (!library)
        return (struct unwinder){0};
    struct unwinder unwinder = {
        FIND(library, unw_backtrace),        FIND(library, unw_tdep_getcontext),
        FIND(library, unw_init_local),       FIND(library, unw_step),
        FIND(library, unw_get_reg),          FIND(library, unw_flush_cache),
        FIND(library, unw_local_addr_space), {{0}},
    };
    bool complete = unwinder.backtrace && unwinder.get_context && unwinder.init && unwinder.step &&
                    unwinder.get_register && unwinder.flush && unwinder.address_space;
    return complete ? unwinder : (struct unwinder){0};
}

static const struct unwinder *find_unwinder(void) {
    static struct unwinder storage;
    static struct published found = {.storage = &storage, .size = sizeof storage};
    static pthread_mutex_t first_use = PTHREAD_MUTEX_INITIALIZER;
    if (loader_is_published(&found))
        return &storage;
    struct unwinder unwinder = load();
    pthread_rwlock_rdlock(&fork_gate);
    pthread_mutex_lock(&first_use); /* only the thread that makes the pipe can tell which it is */
    if (unwinder.backtrace && !loader_is_published(&found))
        find_pipe(&unwinder);
    loader_publish(&found, &unwinder);
    pthread_mutex_unlock(&first_use);
    pthread_rwlock_unlock(&fork_gate);
    return &storage;
}

/* unw_backtrace keeps a cache that nothing can flush, and so misreads code that was loaded where
 * other code used to be. Stepping is slow, but right. */
static __attribute__((noinline)) int step_through(const struct unwinder *unwinder, void **out) {
    unw_context_t context;
    unw_cursor_t cursor;
    unwinder->flush(*unwinder->address_space, 0, 0);
    if (unwinder->get_context(&context) < 0 || unwinder->init(&cursor, &context) < 0)
        return 0;
    int depth = 0;
    unw_word_t address = 0;
    while (depth < NATIVE_STACK_DEPTH && unwinder->step(&cursor) > 0 &&
           unwinder->get_register(&cursor, UNW_REG_IP, &address) == 0)
        out[depth++] = (void *)address;
    return depth;
}

const char *native_stack_capture(struct native_stack *stack) {
    stack->depth = 0;
    if (forbidden)
        return "the process was forked from one that used CUDA";
    const struct unwinder *unwinder = find_unwinder();
    if (!unwinder->backtrace)
        return "libunwind.so.8 could not be loaded";
    if (!pipe_is_intact(unwinder))
        return "the program closed libunwind's descriptors";
    pthread_rwlock_rdlock(&fork_gate);
    if (modules_refresh())
        stack->depth = step_through(unwinder, stack->return_addresses);
    else
        stack->depth = unwinder->backtrace(stack->return_addresses, NATIVE_STACK_DEPTH);
    pthread_rwlock_unlock(&fork_gate);
    return NULL;
}

/* The limit is for a fork from a signal handler that interrupted this thread's own unwinding. */
void native_stack_before_fork(void) {
    struct timespec limit;
    clock_gettime(CLOCK_REALTIME, &limit);
    limit.tv_sec += 2;
    holds_fork_gate = pthread_rwlock_timedwrlock(&fork_gate, &limit) == 0;
}

void native_stack_after_fork(void) {
    if (holds_fork_gate)
        pthread_rwlock_unlock(&fork_gate);
}

/* One of the parent's own threads may still have left that lock taken. */
void native_stack_in_child(bool parent_used_cuda) {
    fork_gate = (pthread_rwlock_t)FORK_GATE_OPEN;
    forbidden |= parent_used_cuda;
}

uint32_t native_stack_intern(const struct native_stack *stack) {
    static struct {
        uint32_t module;
        uintptr_t address;
    } frames[NATIVE_STACK_DEPTH];
    size_t depth = 0;
    for (int i = 0; i < stack->depth; i++) {
        if (!stack->return_addresses[i] || loader_is_ours(stack->return_addresses[i]))
            continue;
        /* One byte back is inside the call, and so on its line. */
        frames[depth].address = (uintptr_t)stack->return_addresses[i] - 1;
        frames[depth].module = modules_intern(&frames[depth].address);
        depth++;
    }
    if (depth == 0)
        return 0;

    struct encoder *fields = intern_begin(RECORD_NATIVE_STACK);
    encode_number(fields, depth);
    for (size_t i = 0; i < depth; i++) {
        encode_number(fields, frames[i].module);
        encode_number(fields, frames[i].address);
    }
    return intern_end(NULL);
}
