#include "record/process/bare_thread.h"

#include "record/process/clone.h"
#include "record/process/signals.h"

#include <stddef.h>

bool bare_thread_start(struct bare_thread *thread, int (*work)(void *), void *argument) {
    WITHOUT_SIGNALS;
    thread->is_running = true;
    int flags = CLONE_VM | CLONE_THREAD | CLONE_SIGHAND | CLONE_FS | CLONE_FILES | CLONE_SYSVSEM |
                CLONE_CHILD_CLEARTID;
    if (__clone(work, thread->stack + BARE_STACK_SIZE, flags, argument, NULL, NULL,
                &thread->is_running) > 0)
        return true;
    thread->is_running = false;
    return false;
}
