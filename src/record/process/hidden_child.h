/* Runs a program so that this one does not notice: it is no child to wait or to SIGCHLD, shows none
 * of this process's memory, keeps none of its descriptors but stderr, and dies with the thread
 * unless it is left to finish. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

enum { HIDDEN_STACK_SIZE = 64 << 10 };

/* When the program gets ORPHAN_SIGNAL and is left to finish, where it would otherwise be killed. */
enum leaving { LEFT_NEVER, LEFT_AT_DEATH, LEFT_AT_DEATH_OR_IF_LATE };

struct hidden_child {
    const char *const *arguments; /* the first is the program's path */
    char *const *environment;
    bool keeps_stderr;
    const _Atomic bool *is_unwanted; /* if given, the program is killed once this is set */
    enum leaving leaving;
    /* If given, the supervisor calls this and does not wait, and outlasts the thread: it gets
     * SIGCONT, which wakes it even from a stop, whenever it loses a parent. The thread whose
     * storage it has may be gone, so see OWNS_NO_STORAGE. */
    void (*attend)(struct hidden_child *);

    pid_t parent, supervisor;
    _Atomic pid_t pid;
    _Atomic int is_launched;
    _Alignas(16) char stacks[3][HIDDEN_STACK_SIZE];
};

/* Returns once the program has begun, or could not. The caller blocks every signal meanwhile, and
 * later reaps `supervisor` with __WCLONE. */
bool hidden_child_start(struct hidden_child *child);

/* Returns whether the program exited with 0 in time, or was left to finish. It starts with every
 * signal blocked. The caller's signal handlers run meanwhile, and need not return. Takes no lock
 * and no heap memory. */
bool hidden_child_run(struct hidden_child *child, int milliseconds);
