#include "record/live_report.h"

#include "record/analyser.h"
#include "record/naming.h"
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
enum { MAX_PIN_WARNINGS = 3 };

static _Atomic bool reporting, has_unreported, has_sticky_error;
static _Atomic uint64_t next_report_us;

static bool run_analyser(const char *command) {
    return analyser_run(command, session_file()->writer.path);
}

static void print_bare_figures(void) {
    struct refusal_figures refusal = refusals_latest();
    const char *trace = session_file()->writer.path;
    if (refusal.bytes == 0) {
        notice(
            "a CUDA call failed. No report could be made here; for one, run: oomtrace-replay '%s'",
            trace);
        return;
    }
    char memory[32] = "pinned host memory";
    if (refusal.memory == MEMORY_ADDRESSES)
        (void)snprintf(memory, sizeof memory, "address space");
    else if (refusal.memory != MEMORY_PINNED)
        (void)snprintf(memory, sizeof memory, "memory on GPU %d", refusal.device);
    notice("%" PRIu64 " bytes of %s were refused. No report could be made here; for one, run: "
           "oomtrace-replay '%s'",
           refusal.bytes, memory, trace);
}

static void announce(void) {
    has_sticky_error = false;
    if (session_file_exists() && !run_analyser("--live-announce"))
        print_bare_figures();
}

static void announce_and_pause(void) {
    uint64_t start = microseconds_since_startup();
    has_unreported = false;
    announce();
    uint64_t end = microseconds_since_startup();
    next_report_us = end + MAX(MIN_PAUSE_US, PAUSE_FACTOR * (end - start));
    reporting = false;
}

void live_report_failure(void) {
    SHIELDED;
    has_unreported = true;
    if (microseconds_since_startup() < next_report_us || atomic_exchange(&reporting, true))
        return;
    python_without_gil(announce_and_pause);
}

void live_report_out_of_memory(void) {
    SHIELDED;
    if (naming_is_due() && python_holds_gil())
        python_without_gil(naming_run);
    live_report_failure();
}

void live_report_sticky_error(void) {
    has_sticky_error = true;
    next_report_us = 0;
}

bool live_report_awaits_sticky_error(void) { return has_sticky_error; }

void live_report_large_pin(uint64_t bytes) {
    static _Atomic int warnings;
    if (session_is_recording() && warnings++ < MAX_PIN_WARNINGS && !run_analyser("--live-pin"))
        notice("about to pin %" PRIu64 " bytes, more than the host has left. If the process is "
               "killed, run: oomtrace-replay '%s'",
               bytes, session_file()->writer.path);
}

void live_report_now(void) {
    SHIELDED;
    if (!session_header())
        notice("nothing to report: this process has no trace");
    else if (session_file_exists() && !run_analyser("--live-now"))
        notice("no report could be made here; run: oomtrace-replay '%s'",
               session_file()->writer.path);
}

static void report_at_ending(const struct trace_header *header) {
    bool unreported = atomic_exchange(&has_unreported, false);
    bool fatal_refusal = refusals_any_open() &&
                         trace_within_blame_window(refusals_newest_open_us(), header->ended_us);
    if (trace_ended_badly(header) && (unreported || fatal_refusal || has_sticky_error))
        announce();
    else if (unreported)
        run_analyser("--live-refresh");
}

void live_report_ending(enum trace_ending ending, int exit_status) {
    struct trace_header *header = session_header();
    if (!header)
        return;
    SHIELDED;
    analyser_wait_until_idle();
    /* An exit handler can still abort or _exit, and the last word is the true one. */
    bool was_bad = trace_ended_badly(header);
    header->ended_us = microseconds_since_startup();
    header->exit_status = (uint32_t)exit_status & 0xff;
    header->ending = ending;
    if (was_bad)
        return;
    if (session_is_recording())
        report_at_ending(header);
    run_analyser("--live-finish");
}

void live_report_forget(void) {
    reporting = has_unreported = has_sticky_error = false;
    next_report_us = 0;
}
