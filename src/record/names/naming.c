#include "record/names/naming.h"

#include "record/core/session.h"
#include "record/names/naming_records.h"
#include "record/names/naming_script.h"
#include "record/names/thread_modes.h"
#include "record/process/analyser.h"
#include "record/process/deadline.h"
#include "record/process/escape.h"
#include "record/process/notice.h"
#include "record/process/signals.h"
#include "record/process/startup.h"
#include "record/process/switches.h"
#include "record/python/python.h"
#include "record/python/python_api.h"
#include "record/python/python_exit.h"
#include "record/samples/samples.h"
#include "system/environment.h"

#include <ctype.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A program that catches many failures gives naming one time limit, then a share of its time. */
enum { TIME_SHARE = 50 };
enum { DEFAULT_SECONDS = 5, MOST_SECONDS = 3600, NEEDED_RAM = 384 << 20 };
enum { GRACE_MS = 2000, GRACE_ON_DEADLINE_MS = 500 };

static pthread_mutex_t in_progress = LONG_HELD_MUTEX_INITIALIZER;
static _Atomic bool is_idle = true;  /* the thread may outlast the wait for it */
static _Atomic uint64_t paid_off_us; /* when the time spent so far has been earned back */
static _Atomic double time_limit;
static pthread_t failing_thread;
static int failing_modes;
static __thread int own_modes;

/* How long after its time limit a naming is still waited for. */
static int grace_ms(void) { return deadline_is_imposed() ? GRACE_ON_DEADLINE_MS : GRACE_MS; }

static double default_time_limit(void) {
    return deadline_is_imposed() ? (DEADLINE_NAMING_MS - grace_ms()) / 1000.0 : DEFAULT_SECONDS;
}

static double read_time_limit(void) {
    const char *text = setting("OOMTRACE_NAMES_SECONDS");
    if (!text)
        return default_time_limit();
    /* The program may have set a locale whose decimal mark is a comma. */
    char *unit = NULL;
    double seconds = (double)strtoul(text, &unit, 10), place = 1;
    if (*unit == '.')
        while (isdigit((unsigned char)*++unit))
            seconds += (*unit - '0') * (place /= 10);
    if (seconds > 0 && seconds <= MOST_SECONDS &&
        (!unit[strspn(unit, " \r\n")] || is_one_of(unit, " s sec ")))
        return seconds;
    notice("ignoring OOMTRACE_NAMES_SECONDS=%s: give a number of seconds above 0, up to %d", text,
           MOST_SECONDS);
    return default_time_limit();
}

bool naming_is_due(void) {
    static _Atomic bool has_complained;
    const struct python *python = python_find();
    return python->layout &&
           paid_off_us <=
               microseconds_since_startup() + (uint64_t)(time_limit * 1e6) * TIME_SHARE &&
           switch_is_on("OOMTRACE_NAMES", &has_complained);
}

static void *name_tensors(void *unused) {
    int gil = 0;
    if (python_take_gil_unless_exiting(&gil)) {
        naming_script_run(time_limit, failing_thread, failing_modes);
        py.release_gil(gil);
    } else {
        record_naming_end("Python may have been exiting");
    }
    is_idle = true;
    return NULL;
}

static void wait_for(pthread_t thread, int milliseconds) {
    enum { NS_IN_S = 1000 * 1000 * 1000 };
    struct timespec limit;
    clock_gettime(CLOCK_REALTIME, &limit);
    int64_t nanoseconds = limit.tv_nsec + (int64_t)milliseconds * 1000 * 1000;
    limit = (struct timespec){limit.tv_sec + nanoseconds / NS_IN_S, nanoseconds % NS_IN_S};
    if (deadline_is_imposed() && !session_why_unreadable())
        analyser_stand_by(session_file()->writer.path, session_file()->home, &is_idle,
                          milliseconds);
    if (pthread_timedjoin_np(thread, NULL, &limit) != 0)
        pthread_detach(thread);
}

/* Returns why not, or NULL. */
static const char *run_thread(void) {
    struct host_memory host = sample_host();
    if (host_room(&host) < NEEDED_RAM)
        return "the host had too little RAM left to search for them";
    if (python_find()->layout->free_threaded)
        return "this Python is a free-threaded build";
    if (!python_api_find())
        return "this Python lacks a function that naming needs";
    time_limit = time_limit ?: read_time_limit();
    failing_thread = pthread_self();
    failing_modes = own_modes;

    sigset_t saved = signals_block();
    pthread_t thread = 0;
    is_idle = false;
    int error = pthread_create(&thread, NULL, name_tensors, NULL);
    signals_restore(&saved);
    if (error) {
        is_idle = true;
        return "no thread could be started";
    }
    wait_for(thread, (int)(time_limit * 1000) + grace_ms());
    return NULL;
}

static void name_without_gil(void) {
    UNDO_ON_LEAVING(unlock_if_own, &in_progress);
    /* A naming that is under way serves this failure too. */
    bool is_first = pthread_mutex_trylock(&in_progress) == 0;
    if (!is_first)
        pthread_mutex_lock(&in_progress);
    if (is_first && is_idle) {
        uint64_t start_us = microseconds_since_startup();
        record_naming_start();
        const char *obstacle = run_thread();
        if (obstacle)
            record_naming_end(obstacle);
        paid_off_us = (paid_off_us > start_us ? paid_off_us : start_us) +
                      (microseconds_since_startup() - start_us) * TIME_SHARE;
    }
}

void naming_run(void) {
    own_modes = python_holds_gil() && python_api_find() ? thread_modes() : UNKNOWN_MODES;
    python_without_gil(name_without_gil);
}

void naming_forget(void) {
    in_progress = (pthread_mutex_t)LONG_HELD_MUTEX_INITIALIZER;
    is_idle = true;
}
