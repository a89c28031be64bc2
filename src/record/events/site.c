#include "record/events/site.h"

#include "record/core/facts.h"
#include "record/core/session.h"
#include "record/events/start.h"
#include "record/python/backward.h"
#include "record/python/python_exit.h"
#include "record/python/python_stack.h"
#include "record/samples/samples.h"
#include "record/stacks/native_stack.h"

/* Only under the lock is it safe to look. */
static bool lock_if_in_python(const struct python *python) {
    if (!python->layout || !session_lock())
        return false;
    if (python_innermost_frame(python) || backward_caller())
        return true;
    session_unlock();
    return false;
}

bool lock_with_site_from(const uintptr_t *anchor, struct trace_site *site, uint64_t bytes,
                         enum tensor_fit fit, bool always_unwind) {
    const struct python *python = python_find();
    start_if_needed();
    if (python->layout)
        python_exit_see_event();
    *site = (struct trace_site){0};
    const char *no_unwinding = NULL;
    if (session_is_recording() && (always_unwind || !lock_if_in_python(python)))
        site->native_stack = native_stack_lock_and_intern(anchor, &no_unwinding);
    if (!session_is_locked())
        return false;
    sample_host_if_due();
    if (no_unwinding)
        facts_write("no_native_stacks", no_unwinding);
    site->shape = pending_tensor_claim(bytes, fit);
    site->python_stack = python_stack_intern(python, backward_caller());
    return true;
}

__attribute__((noinline)) bool lock_with_site(struct trace_site *site, uint64_t bytes,
                                              enum tensor_fit fit, bool always_unwind) {
    NATIVE_STACK_ANCHOR(anchor);
    return lock_with_site_from(anchor, site, bytes, fit, always_unwind);
}

bool find_site_under_lock(const uintptr_t *anchor, struct trace_site *site, uint64_t bytes,
                          enum tensor_fit fit, bool always_unwind) {
    const struct python *python = python_find(); /* the session's start has found it */
    if (RARELY(python_exit_wants_events()) && python->layout)
        return false;
    *site = (struct trace_site){.python_stack = python_stack_intern(python, backward_caller())};
    if (always_unwind || !site->python_stack) {
        site->native_stack = native_stack_recognise(anchor);
        if (RARELY(!site->native_stack))
            return false;
    }
    sample_host_if_due();
    site->shape = pending_tensor_claim(bytes, fit);
    return true;
}
