#include "record/core/quick_guard.h"

#include "record/core/hook_guard.h"
#include "record/core/session.h"
#include "record/process/exports.h"
#include "record/process/loader.h"
#include "record/process/lock.h"

#include <dlfcn.h>

static _Atomic bool program_cancels; /* set under the lock */

/* A thread can meet that first cancellation on its way in or out, where nothing is half done. */
static void on_escape(void *argument) {
    const struct quick_guard *guard = argument;
    if (guard->has_lock)
        hook_guard_abandon_record();
    lock_release();
    hook_guards = 0;
}

void quick_guard_raise(struct quick_guard *guard) {
    guard->saved_errno = errno;
    guard->has_lock = false;
    escape_watch_begin(&guard->watch, on_escape, guard);
    hook_guards = 1;
    if (RARELY(program_cancels || !session_is_recording() || !lock_take_if_free() ||
               program_cancels))
        return;
    guard->has_lock = true;
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    if (RARELY(!session_enter()))
        guard->has_lock = false;
}

void quick_guard_lower(struct quick_guard *guard) {
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    guard->has_lock = false;
    lock_release();
    hook_guards = 0;
    escape_watch_end(&guard->watch, false);
    errno = guard->saved_errno;
}

static RARE_PATH void rule_out_quick_guards(void) {
    HOOK_GUARD;
    bool is_taken = !lock_is_own() && lock_take();
    program_cancels = true;
    if (is_taken)
        lock_release();
}

EXPORTED int pthread_cancel(pthread_t thread) {
    static int (*_Atomic original)(pthread_t);
    if (!original) {
        HOOK_GUARD;
        original = loader_find(RTLD_NEXT, "pthread_cancel");
    }
    if (!program_cancels)
        rule_out_quick_guards();
    return original(thread);
}
