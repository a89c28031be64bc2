#include "record/live_report.h"

#include "record/analyser.h"
#include "record/notice.h"
#include "record/python.h"
#include "record/refusals.h"
#include "record/session.h"
#include "record/startup.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/param.h>
#include <unistd.h>

/* Between reports the program runs for at least this long, and this many times as long as the
 * last report took. */
enum { MIN_PAUSE_US = 10 * 1000 * 1000, PAUSE_FACTOR = 50 };

static _Atomic bool reporting, has_unreported;
static _Atomic uint64_t next_report_us;
static __thread bool this_thread_reports;

static void print_bare_figures(void) {
    struct refusal_figures refusal = refusals_latest();
    char memory[32] = "pinned host memory";
    if (refusal.memory == MEMORY_ADDRESSES)
        (void)snprintf(memory, sizeof memory, "address space");
    else if (refusal.memory == MEMORY_DEVICE)
        (void)snprintf(memory, sizeof memory, "memory on GPU %d", refusal.device);
    notice("%" PRIu64 " bytes of %s were refused. No report could be made here; for one, run: "
           "oomtrace-replay '%s'",
           refusal.bytes, memory, session_path());
}

static void announce(void) {
    if (!analyser_run("--live-announce", session_path()))
        print_bare_figures();
}

static void announce_and_pause(void) {
    uint64_t start = microseconds_since_startup();
    has_unreported = false;
    announce();
    uint64_t end = microseconds_since_startup();
    next_report_us = end + MAX(MIN_PAUSE_US, PAUSE_FACTOR * (end - start));
    reporting = this_thread_reports = false;
}

void live_report_failure(void) {
    SHIELDED;
    has_unreported = true;
    if (microseconds_since_startup() < next_report_us || atomic_exchange(&reporting, true))
        return;
    this_thread_reports = true;
    python_without_gil(announce_and_pause);
}

void live_report_ending(enum trace_ending ending, int exit_status) {
    struct trace_header *header = session_header();
    if (!header)
        return;
    SHIELDED;
    /* An exit handler can still abort or _exit, and the last word is the true one. */
    bool was_bad = trace_ended_badly(header);
    header->ended_us = microseconds_since_startup();
    header->exit_status = (uint32_t)exit_status & 0xff;
    header->ending = ending;
    if (was_bad || !session_is_recording())
        return;

    while (reporting && !this_thread_reports)
        usleep(10 * 1000);
    bool unreported = atomic_exchange(&has_unreported, false);
    bool fatal_refusal = refusals_any_open() &&
                         trace_within_blame_window(refusals_newest_open_us(), header->ended_us);
    if (trace_ended_badly(header) && (unreported || fatal_refusal))
        announce();
    else if (unreported)
        analyser_run("--live-refresh", session_path());
}

void live_report_forget(void) {
    reporting = has_unreported = false;
    next_report_us = 0;
}
