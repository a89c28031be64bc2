#include "record/backward.h"

#include "record/python_stack.h"
#include "record/session.h"

#include <unwind.h>

/* These change under the session's lock. With one caller, the exclusive or of all frames is its
 * frame. */
static _Atomic unsigned callers;
static _Atomic uintptr_t frames;

static __thread bool is_engine_thread;
static __thread unsigned depth;
static __thread uintptr_t own_frame;

static void change_callers(int by) {
    SHIELDED;
    session_lock();
    callers += (unsigned)by;
    frames ^= own_frame;
    session_unlock();
}

static void enter(void) {
    if (is_engine_thread || depth++ > 0)
        return;
    SHIELDED;
    own_frame = (uintptr_t)python_innermost_frame(python_find());
    change_callers(1);
}

static void leave(void) {
    if (!is_engine_thread && depth > 0 && --depth == 0)
        change_callers(-1);
}

/* As in pending_tensor.c, this stands in for a cleanup, which would link libgcc_s. */
__attribute__((used)) _Unwind_Reason_Code backward_abandon(int version, _Unwind_Action actions,
                                                           _Unwind_Exception_Class kind,
                                                           struct _Unwind_Exception *exception,
                                                           struct _Unwind_Context *context) {
    if (actions & _UA_CLEANUP_PHASE)
        leave();
    return _URC_CONTINUE_UNWIND;
}

__attribute__((noinline)) void *backward_during(void *(*run)(const void *), const void *arguments) {
    __asm__(".cfi_personality 0x1b, backward_abandon");
    enter();
    void *result = run(arguments);
    leave();
    return result;
}

void backward_adopt_thread(void) { is_engine_thread = true; }

bool backward_is_lending(void) { return is_engine_thread && callers == 1 && frames; }

const char *backward_caller(void) { return backward_is_lending() ? (const char *)frames : NULL; }

void backward_forget(void) {
    callers = depth > 0;
    frames = depth > 0 ? own_frame : 0;
}
