#include "record/feeds/vllm/vllm_route.h"

#include "record/core/hook_guard.h"
#include "record/feeds/vllm/vllm_errors.h"
#include "record/process/deadline.h"
#include "record/python/python.h"
#include "record/python/python_api.h"
#include "system/process_stat.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

/* Such a child runs `python -c "from multiprocessing.spawn import ..."`. */
static bool was_spawned(void) {
    static const char words[] = "from multiprocessing.";
    char arguments[1024];
    size_t length = process_file_read(getpid(), "cmdline", arguments, sizeof arguments);
    return memmem(arguments, length, words, strlen(words));
}

/* vLLM kills an engine or a worker that is slow to end. */
static void put_children_on_deadline(void) {
    pthread_atfork(NULL, NULL, deadline_impose);
    if (was_spawned())
        deadline_impose();
}

/* Python looks up PyInit_* just before it runs an extension's code, so any code may run then. By
 * the time that vLLM loads its platform's kernels, it has set up its logging. */
static bool is_imported(const char *symbol) {
    return strncmp(symbol, "PyInit_", strlen("PyInit_")) == 0 && !hook_guard_is_up() &&
           loader_find(RTLD_DEFAULT, "Py_GetVersion") && python_find()->layout &&
           python_holds_main_gil() && python_api_find() && !py.error() &&
           py.dict_get(py.modules(), "vllm.platforms");
}

dlsym_function vllm_look_up(void *handle, const char *symbol) {
    static _Atomic bool has_begun;
    int saved_errno = errno;
    if (is_imported(symbol)) {
        if (!atomic_exchange(&has_begun, true))
            put_children_on_deadline();
        vllm_errors_watch();
    }
    errno = saved_errno;
    return NULL;
}
