#include "record/events/reporter.h"

#include "record/core/hook_guard.h"
#include "record/core/session.h"
#include "record/events/refusals.h"
#include "record/names/naming.h"
#include "record/process/analyser.h"
#include "record/process/escape.h"
#include "record/process/notice.h"
#include "record/process/startup.h"
#include "record/process/thread_id.h"
#include "record/python/python.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/param.h>
#include <unistd.h>

/* Between reports the program runs for at least this long, and this many times as long as the
 * last report took. */
enum { MIN_PAUSE_US = 10 * 1000 * 1000, PAUSE_FACTOR = 50 };
enum { MAX_PIN_WARNINGS = 3 };

static _Atomic bool reporting, has_failed, has_unreported, has_sticky_error;
static _Atomic uint64_t next_report_us;
/* Workers that meet the same shortage fail one after another, which is worth one screen. */
static _Atomic bool has_news;
static _Atomic enum trace_memory reported_memory;
static _Atomic int reported_device;

static bool run_analyser(const char *command) {
    return analyser_run(command, session_file()->writer.path, session_file()->home);
}

static void describe_latest_refusal(char *text, size_t size) {
    enum { MIB = 1 << 20 };
    struct refusal_figures refusal = refusals_latest();
    char memory[32] = "GPU memory", room[48] = "";
    if (refusal.memory == MEMORY_PINNED)
        (void)snprintf(memory, sizeof memory, "pinned host memory");
    else if (refusal.memory == MEMORY_ADDRESSES)
        (void)snprintf(memory, sizeof memory, "address space");
    else if (refusal.device >= 0)
        (void)snprintf(memory, sizeof memory, "memory on GPU %d", refusal.device);
    if (refusal.memory == MEMORY_DEVICE && refusal.free_bytes != UINT64_MAX)
        (void)snprintf(room, sizeof room, ", with %" PRIu64 " MiB free", refusal.free_bytes / MIB);
    if (refusal.bytes)
        (void)snprintf(text, size, "%" PRIu64 " bytes of %s were refused (%" PRIu64 " MiB)%s",
                       refusal.bytes, memory, howmany(refusal.bytes, MIB), room);
    else
        (void)snprintf(text, size, "an unknown amount of %s was refused%s", memory, room);
}

static void announce(void) {
    bool is_sticky = atomic_exchange(&has_sticky_error, false);
    const char *trouble = session_why_unreadable();
    if (!trouble && run_analyser("--live-announce"))
        return;
    char figures[160] = "a CUDA call failed with an error that is not out-of-memory";
    if (!is_sticky)
        describe_latest_refusal(figures, sizeof figures);
    if (trouble)
        notice("%s. There is no report, since the trace could not be written: %s.", figures,
               trouble);
    else
        notice("%s. No report could be made here; for one, run: oomtrace-replay '%s'", figures,
               session_file()->writer.path);
}

static void end_reporting(void *unused) { reporting = false; }

static void announce_and_pause(void) {
    UNDO_ON_LEAVING(end_reporting, NULL);
    uint64_t start = microseconds_since_startup();
    has_unreported = has_news = false;
    announce();
    uint64_t end = microseconds_since_startup();
    next_report_us = end + MAX(MIN_PAUSE_US, PAUSE_FACTOR * (end - start));
}

void reporter_failure(void) {
    HOOK_GUARD;
    struct refusal_figures refusal = refusals_latest();
    has_failed = has_unreported = true;
    if (microseconds_since_startup() < next_report_us || atomic_exchange(&reporting, true)) {
        if (thread_id() == getpid() || refusal.memory != reported_memory ||
            refusal.device != reported_device)
            has_news = true;
        return;
    }
    reported_memory = refusal.memory;
    reported_device = refusal.device;
    python_without_gil(announce_and_pause);
}

void reporter_out_of_memory(void) {
    HOOK_GUARD;
    if (session_is_recording() && naming_is_due() && python_holds_gil())
        naming_run();
    reporter_failure();
}

void reporter_sticky_error(void) {
    has_sticky_error = true;
    next_report_us = 0;
}

bool reporter_awaits_sticky_error(void) { return has_sticky_error; }

void reporter_large_pin(uint64_t bytes) {
    static _Atomic int warnings;
    if (warnings++ < MAX_PIN_WARNINGS && (session_why_unreadable() || !run_analyser("--live-pin")))
        notice("about to pin %" PRIu64 " bytes, more than the host has left. If the process is "
               "killed, run: oomtrace-replay '%s'",
               bytes, session_file()->writer.path);
}

void reporter_now(void) {
    const char *trouble =
        session_has_begun() ? session_why_unreadable() : "this process has no trace";
    if (trouble)
        notice("nothing to report: %s", trouble);
    else if (!run_analyser("--live-now"))
        notice("no report could be made here; run: oomtrace-replay '%s'",
               session_file()->writer.path);
}

/* A pool that was refused, and then made do with less, may since have failed unseen. */
static bool may_have_full_pool(void) {
    return !has_failed && refusals_any_made(TRACE_BLAME_WINDOW_US) && !session_why_unreadable();
}

static void report_at_ending(const struct trace_header *header) {
    bool unreported = atomic_exchange(&has_unreported, false);
    bool fatal_refusal = refusals_any_recent(TRACE_BLAME_WINDOW_US);
    if (trace_ended_badly(header) &&
        (atomic_exchange(&has_news, false) || fatal_refusal || has_sticky_error))
        announce();
    else if (trace_ended_badly(header) && may_have_full_pool())
        run_analyser("--live-announce"); /* which is silent unless it has a finding */
    else if (unreported && session_is_recording())
        run_analyser("--live-refresh");
}

void reporter_ending(enum trace_ending ending, int exit_status) {
    if (!session_has_begun())
        return;
    HOOK_GUARD;
    analyser_prepare_for_ending();
    /* An exit handler can still abort or _exit, and the last word is the true one. */
    bool was_bad = false;
    struct trace_header header = session_note_ending(ending, exit_status, &was_bad);
    if (was_bad)
        return;
    report_at_ending(&header);
    if (trace_writer_has_file(&session_file()->writer))
        run_analyser("--live-finish");
}

void reporter_forget(void) {
    reporting = has_failed = has_unreported = has_news = has_sticky_error = false;
    next_report_us = 0;
}
