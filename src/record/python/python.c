#include "record/python/python.h"

#include "record/process/escape.h"
#include "record/process/loader.h"
#include "record/process/paths.h"
#include "record/process/signals.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static void *find(const char *name) { return loader_find(RTLD_DEFAULT, name); }

static RARE_PATH struct python look_up(void) {
    const char *(*get_version)(void) = find("Py_GetVersion");
    if (!get_version)
        return (struct python){0};
    struct python python = {
        .code_type = find("PyCode_Type"),
        .bytes_type = find("PyBytes_Type"),
        .this_thread = find("PyGILState_GetThisThreadState"),
        .main_interpreter = find("PyInterpreterState_Main"),
        .is_finalizing = find("Py_IsFinalizing") ?: find("_Py_IsFinalizing"),
        .attached_thread =
            find("PyThreadState_GetUnchecked") ?: find("_PyThreadState_UncheckedGet"),
        .save_thread = find("PyEval_SaveThread"),
        .restore_thread = find("PyEval_RestoreThread"),
    };
    const char *version = get_version();
    (void)snprintf(python.version, sizeof python.version, "%.*s", (int)strcspn(version, " "),
                   version);
    if (python.code_type && python.this_thread && python.is_finalizing)
        python.layout = python_layout_for(version);
    /* Until 3.13, a Py_TRACE_REFS build has a longer object header. */
    if (python.layout && python.layout->minor < 13 && find("_Py_ForgetReference"))
        python.layout = NULL;
    return python;
}

const struct python *python_find(void) { return LOOKED_UP_ONCE(look_up()); }

bool python_holds_gil(void) {
    const struct python *python = python_find();
    if (!python->this_thread || !python->attached_thread || !python->is_finalizing ||
        !python->save_thread || !python->restore_thread || python->is_finalizing())
        return false;
    void *thread = python->this_thread();
    return thread && thread == python->attached_thread();
}

bool python_holds_main_gil(void) {
    const struct python *python = python_find();
    return python_holds_gil() && python->main_interpreter &&
           *(void **)((char *)python->this_thread() + THREAD_INTERPRETER) ==
               python->main_interpreter();
}

static void hang(void *unused) {
    for (;;)
        pause();
}

static void take_gil_back(void *thread) {
    /* If the interpreter has begun to shut down, it ends this thread by pthread_exit. Unwinding on
     * through PyTorch's C++ handler would abort the process. */
    pthread_cleanup_push(hang, NULL);
    python_find()->restore_thread(thread);
    pthread_cleanup_pop(false);
}

/* A signal handler that jumps out of `work` lands in code that had the GIL. */
void python_without_gil(void (*work)(void)) {
    if (!python_holds_gil()) {
        work();
        return;
    }
    escape_watch watch;
    {
        WITHOUT_SIGNALS;
        escape_watch_begin(&watch, take_gil_back, python_find()->save_thread());
    }
    work();
    WITHOUT_SIGNALS;
    escape_watch_end(&watch, true);
}
