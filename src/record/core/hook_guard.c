#include "record/core/hook_guard.h"

#include "record/core/session.h"
#include "record/process/lock.h"

__thread volatile int hook_guards;
__thread bool inside_driver_call;

void hook_guard_abandon_record(void) {
    session_stop_because(EINTR, "a signal handler left in the middle of a record");
}

void hook_guard_escaped(void *outermost) {
    if (hook_guards > 0)
        hook_guard_abandon_record();
    lock_release();
    inside_driver_call = false;
    hook_guards = 0;
    hook_guard_restore_cancellation(outermost);
}
