#include "record/events/start.h"

#include "record/core/facts.h"
#include "record/core/hook_guard.h"
#include "record/core/session.h"
#include "record/process/analyser.h"
#include "record/process/loader.h"
#include "record/python/python.h"
#include "system/settings.h"

#include <stdio.h>
#include <string.h>

enum { MAX_GAPS = 32 };

/* Look-ups come before the trace begins. The session's lock covers these. */
static const char *gaps[MAX_GAPS];
static size_t gap_count;

static void write_gaps(void) {
    char names[MAX_GAPS * 48] = "";
    for (size_t i = 0, used = 0; i < gap_count; i++)
        used += (size_t)snprintf(names + used, sizeof names - used, "%s%s", i ? ", " : "", gaps[i]);
    if (gap_count)
        facts_write("gaps", names);
}

static RARE_PATH void start(void) {
    const struct python *python = python_find();
    const char *in_front = loader_preload_in_front();
    bool has_started = session_lock() && session_start();
    if (has_started) {
        if (in_front)
            facts_write("preload_in_front", in_front);
        facts_write_process();
        write_gaps();
        if (python->version[0]) {
            facts_write("python", python->version);
            facts_write("python_stacks", python->layout ? "yes" : "no");
        }
    }
    session_unlock();
    /* It is waited for, since a service may always crash before any work in the background ends. */
    if (has_started && setting("OOMTRACE_MAX_TOTAL"))
        analyser_run("--live-make-room", session_file()->writer.path, session_file()->home);
}

void start_if_needed(void) {
    if (!session_is_recording() && !session_has_stopped())
        start();
}

void record_gap(const char *function) {
    if (hook_guard_is_up())
        return;
    HOOK_GUARD;
    if (!session_lock())
        return;
    size_t known = 0;
    while (known < gap_count && strcmp(gaps[known], function) != 0)
        known++;
    if (known == gap_count && gap_count < MAX_GAPS) {
        gaps[gap_count++] = function;
        write_gaps();
    }
    session_unlock();
}
