/* The process's start, its forks and its end. */
#include "record/core/hook_guard.h"
#include "record/core/intern.h"
#include "record/events/lookout.h"
#include "record/events/raised_errors.h"
#include "record/events/refusals.h"
#include "record/events/reporter.h"
#include "record/names/naming.h"
#include "record/process/analyser.h"
#include "record/process/exports.h"
#include "record/process/loader.h"
#include "record/process/lock.h"
#include "record/process/startup.h"
#include "record/process/thread_id.h"
#include "record/python/backward.h"
#include "record/python/python_exit.h"
#include "record/samples/driver_pools.h"
#include "record/samples/samples.h"
#include "record/stacks/binaries.h"
#include "record/stacks/unwinder.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

/* clang-format off */
/* The ways out that skip exit handlers. X(symbol, ending, exit status, parameters, arguments). */
#define EXIT_HOOKS(X) \
    X(_exit, ENDING_EXITED, status, (int status), (status)) \
    X(_Exit, ENDING_EXITED, status, (int status), (status)) \
    X(quick_exit, ENDING_EXITED, status, (int status), (status)) \
    X(abort, ENDING_ABORTED, 0, (void), ()) \
    X(__assert_fail, ENDING_ABORTED, 0, \
      (const char *condition, const char *file, unsigned line, const char *function), \
      (condition, file, line, function))
/* clang-format on */

#define DEFINE_EXIT_HOOK(symbol, ending, exit_status, parameters, arguments)                       \
    EXPORTED _Noreturn void exported_##symbol parameters __asm__(#symbol);                         \
    static __typeof__(&exported_##symbol) original_##symbol;                                       \
    void exported_##symbol parameters {                                                            \
        reporter_ending(ending, exit_status);                                                      \
        if (!original_##symbol)                                                                    \
            original_##symbol = loader_find(RTLD_NEXT, #symbol);                                   \
        if (original_##symbol)                                                                     \
            original_##symbol arguments;                                                           \
        if ((ending) == ENDING_EXITED)                                                             \
            syscall(SYS_exit_group, exit_status);                                                  \
        __builtin_trap();                                                                          \
    }
EXIT_HOOKS(DEFINE_EXIT_HOOK)

static void at_exit(int status, void *unused) { reporter_ending(ENDING_EXITED, status); }

/* A child leaves its parent's trace alone, and starts its own if it allocates. */
static void in_forked_child(void) {
    bool had_begun = session_is_recording() || session_has_stopped();
    lock_forget();
    session_forget();
    binaries_forget();
    thread_id_forget();
    intern_forget();
    refusals_forget();
    backward_forget();
    naming_forget();
    reporter_forget();
    lookout_forget();
    driver_pools_forget();
    analyser_forget();
    python_exit_forget();
    raised_errors_forget();
    unwinder_in_child(had_begun);
    if (had_begun) /* this touches pages that most processes never need */
        samples_forget();
}

__attribute__((constructor)) static void at_load(void) {
    HOOK_GUARD;
    startup();
    analyser_locate();
    /* Later, in a signal handler or a vfork child, the loader is out of bounds. */
#define FIND_ORIGINAL(symbol, ending, exit_status, parameters, arguments)                          \
    original_##symbol = loader_find(RTLD_NEXT, #symbol);
    EXIT_HOOKS(FIND_ORIGINAL)
    python_exit_call_first(raised_errors_see_uncaught);
    on_exit(at_exit, NULL);
    pthread_atfork(unwinder_before_fork, unwinder_after_fork, in_forked_child);
}
