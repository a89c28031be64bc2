#include "record/process/lock.h"

#include "record/arch/arch.h"
#include "record/process/paths.h"
#include "record/process/thread_id.h"
#include "system/process_stat.h"

#include <stdatomic.h>
#include <string.h>
#include <sys/param.h>
#include <time.h>

static _Atomic pid_t owner;
static _Atomic int file_works;
static _Atomic unsigned signs_of_life;
static _Atomic bool is_lost;

static void note_life(void) {
    unsigned signs = atomic_load_explicit(&signs_of_life, memory_order_relaxed);
    atomic_store_explicit(&signs_of_life, signs + 1, memory_order_relaxed);
}

static bool try_to_take(void) {
    pid_t nobody = 0;
    if (!atomic_compare_exchange_strong(&owner, &nobody, thread_id()))
        return false;
    note_life();
    return true;
}

/* Any store to the trace can fault, and wait for a busy disk. */
static bool holder_waits_for_disk(void) {
    char stat[128];
    process_file_read(owner, "stat", stat, sizeof stat);
    const char *after_name = strrchr(stat, ')');
    return after_name && strncmp(after_name, ") D", 3) == 0;
}

/* An event holds the lock for far less time than a wake-up takes, so a waiter spins for a few µs
 * and then naps, which unlike blocking costs the owner nothing. Patience is counted in naps, since
 * the clock goes on while the whole process is stopped. */
static SIDE_PATH bool wait_to_take(void) {
    enum {
        PAUSES = 128,
        SHORTEST_NAP_US = 20,
        LONGEST_NAP_US = 1000,
        PATIENCE_US = 5 * 1000 * 1000
    };
    unsigned signs = signs_of_life;
    long waited_us = 0;
    while (waited_us < PATIENCE_US && !is_lost) {
        for (int i = 0; i < PAUSES; i++)
            processor_pause();
        if (try_to_take())
            return true;
        long nap_us = MIN(MAX(waited_us / 16, SHORTEST_NAP_US), LONGEST_NAP_US);
        struct timespec left = {0};
        nanosleep(&(struct timespec){.tv_nsec = nap_us * 1000}, &left);
        /* A long hold that shows life, such as a compaction, is waited for in long naps. */
        waited_us += nap_us - left.tv_nsec / 1000;
        if (signs != signs_of_life || file_works ||
            (waited_us >= PATIENCE_US && holder_waits_for_disk()))
            waited_us = MIN(waited_us, 16L * LONGEST_NAP_US);
        signs = signs_of_life;
    }
    is_lost = true;
    return false;
}

bool lock_take_if_free(void) { return !RARELY(is_lost || !try_to_take()); }

bool lock_take(void) { return lock_take_if_free() || wait_to_take(); }

bool lock_is_own(void) { return atomic_load_explicit(&owner, memory_order_relaxed) == thread_id(); }

void lock_release(void) {
    if (lock_is_own())
        atomic_store_explicit(&owner, 0, memory_order_release);
}

void lock_show_life(void) {
    if (lock_is_own())
        note_life();
}

sigset_t lock_begin_file_work(void) {
    sigset_t saved = signals_block();
    file_works++;
    return saved;
}

void lock_end_file_work(const sigset_t *saved) {
    file_works--;
    signals_restore(saved);
}

void lock_forget(void) {
    owner = file_works = 0;
    is_lost = false;
}
