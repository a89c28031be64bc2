#include "record/python/python_exit.h"

#include "record/core/hook_guard.h"
#include "record/core/session.h"
#include "record/process/loader.h"
#include "record/process/lock.h"
#include "record/process/paths.h"
#include "record/python/python.h"
#include "record/python/python_api.h"

#include <dlfcn.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

static _Atomic bool is_watched, was_watched, is_being_watched, is_watch_pending;
static _Atomic int gil_takers;
static __thread bool is_exiting_thread;
static void (*last_look)(void);

void python_exit_call_first(void (*function)(void)) { last_look = function; }

/* A thread's frames are safe from its own doing. Until the entry is in place, it is the first
 * thread that is taken to end the interpreter. */
static SIDE_PATH bool is_safe_unwatched(void) {
    bool ends_interpreter = was_watched ? is_exiting_thread : gettid() == getpid();
    return python_holds_gil() || (ends_interpreter && !python_find()->is_finalizing());
}

bool python_frames_are_kept(void) { return !RARELY(!is_watched) || is_safe_unwatched(); }

bool python_take_gil_unless_exiting(int *gil) {
    gil_takers++;
    bool may_take = is_watched;
    if (may_take)
        *gil = py.take_gil();
    gil_takers--;
    return may_take;
}

static void wait_for_gil_takers(void) {
    enum { MOST_MS = 2000 };
    for (int ms = 0; gil_takers && ms < MOST_MS; ms++)
        usleep(1000);
}

static void end_watch(void) {
    HOOK_GUARD;
    is_watched = false;
    is_exiting_thread = true;
    if (!lock_is_own() && lock_take())
        lock_release();
    if (gil_takers)
        python_without_gil(wait_for_gil_takers);
}

enum { RAW_DOMAIN = 0, MOST_KEPT = 1024 };

static const void *_Atomic kept[MOST_KEPT];
static _Atomic size_t kept_count;
static void (*pythons_free)(void *context, void *address);

static void free_unless_kept(void *context, void *address) {
    for (size_t i = 0; i < kept_count; i++)
        if (kept[i] == address)
            return;
    pythons_free(context, address);
}

/* A daemon thread that is waiting for the GIL reads its own state and the interpreter's as it
 * wakes, even once Python has freed them. Untraced, the process is gone before it wakes; but a
 * traced one stays to wait for oomtrace-replay. So Python is kept from freeing those. */
static void keep_remains(void) {
    const struct python *python = python_find();
    void *interpreter = python->main_interpreter();
    size_t count = 0;
    kept[count++] = interpreter;
    for (void *thread = py.first_thread(interpreter); thread && count < MOST_KEPT;
         thread = py.next_thread(thread))
        if (thread != python->this_thread())
            kept[count++] = thread;
    if (count == 1)
        return;
    kept_count = count;
    if (pythons_free)
        return;
    struct python_allocator allocator;
    py.get_allocator(RAW_DOMAIN, &allocator);
    pythons_free = allocator.free;
    allocator.free = free_unless_kept;
    py.set_allocator(RAW_DOMAIN, &allocator);
}

static void watch_soon(void);

static object *on_called(object *self, object *arguments) {
    if (last_look)
        last_look();
    if (session_has_begun())
        keep_remains();
    end_watch();
    return py.build("");
}

/* An entry that is added while the others run is dropped uncalled. So is each by atexit._clear,
 * which multiprocessing calls in a child; that comes from Python code, and the program goes on. */
static void on_dropped(object *capsule) {
    end_watch();
    const struct python *python = python_find();
    if (python_holds_gil() && innermost_frame_of(python->layout, python->this_thread()))
        watch_soon();
}

static void watch(void) {
    static struct python_method method = {"oomtrace", on_called, TAKES_TUPLE, NULL};
    if (is_watched || !python_holds_main_gil() || py.error() ||
        atomic_exchange(&is_being_watched, true))
        return;
    object *atexit = py.import("atexit");
    object *capsule = atexit ? py.new_capsule(&method, NULL, NULL) : NULL;
    object *entry = capsule ? py.new_function(&method, capsule, NULL) : NULL;
    object *done = entry ? py.call_method(atexit, "register", "O", entry) : NULL;
    if (done) {
        py.set_capsule_destructor(capsule, on_dropped);
        is_exiting_thread = false;
        is_watched = was_watched = true;
    }
    py.clear_error();
    py.release(done);
    py.release(entry);
    py.release(capsule);
    py.release(atexit);
    is_being_watched = false;
}

static int on_pending_call(void *unused) {
    is_watch_pending = false;
    watch();
    return 0;
}

/* For a caller that is safe from the exit, but is where no Python may run. */
static void watch_soon(void) {
    if (!atomic_exchange(&is_watch_pending, true) &&
        py.add_pending_call(on_pending_call, NULL) != 0)
        is_watch_pending = false;
}

/* Python looks up PyInit_* just before it runs an extension's code, so any code may run then. */
void python_exit_see_look_up(const char *symbol, bool is_drivers) {
    bool is_import = strncmp(symbol, "PyInit_", strlen("PyInit_")) == 0;
    if (is_watched || is_watch_pending || !(is_import || is_drivers) || hook_guard_is_up())
        return;
    int saved_errno = errno;
    if (loader_find(RTLD_DEFAULT, "Py_GetVersion") && python_find()->layout &&
        python_holds_main_gil() && python_api_find()) {
        if (is_import)
            watch();
        else
            watch_soon();
    }
    errno = saved_errno;
}

bool python_exit_wants_events(void) { return !was_watched; }

void python_exit_see_event(void) {
    if (RARELY(python_exit_wants_events()) && !is_watch_pending && is_safe_unwatched() &&
        python_find()->this_thread() && python_api_find())
        watch_soon();
}

void python_exit_forget(void) {
    gil_takers = 0;
    is_being_watched = false;
}
