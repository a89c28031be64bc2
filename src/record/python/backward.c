#include "record/python/backward.h"

#include "record/core/hook_guard.h"
#include "record/process/lock.h"

#include <unwind.h>

/* These change under the session's lock. With one caller, the exclusive or of all frames is its
 * frame. */
static unsigned callers;
static uintptr_t frames;
static struct lent_frames loan;

static __thread bool is_engine_thread;
static __thread unsigned depth;
static __thread uintptr_t own_frame;

static void set_callers(unsigned count, uintptr_t all_frames) {
    callers = count;
    frames = all_frames;
    loan = (struct lent_frames){.innermost = count == 1 ? (const char *)all_frames : NULL};
}

/* Without the lock nothing is being recorded, so no frame is on loan. */
static void enter(void) {
    if (is_engine_thread || depth++ > 0)
        return;
    HOOK_GUARD;
    const struct python *python = python_find();
    if (!lock_take())
        return;
    own_frame = (uintptr_t)python_innermost_frame(python);
    set_callers(callers + 1, frames ^ own_frame);
    lock_release();
}

static void leave(void) {
    if (is_engine_thread || depth == 0 || --depth > 0)
        return;
    HOOK_GUARD;
    if (!lock_take())
        return;
    set_callers(callers - 1, frames ^ own_frame);
    lock_release();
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

struct lent_frames *backward_caller(void) {
    return is_engine_thread && loan.innermost ? &loan : NULL;
}

void backward_forget(void) { set_callers(depth > 0, depth > 0 ? own_frame : 0); }
