#include "fit/watch.h"

#include "base/numbers.h"
#include "base/phrase.h"
#include "fit/need.h"

enum {
    TICK_MS = 100,
    LEAST_LOOK_GAP_US = G_USEC_PER_SEC,
    LOOK_GAP_FACTOR = 20, /* so reading the traces takes a twentieth of the time at most */
    LEAST_PROGRESS_GAP_US = 3 * G_USEC_PER_SEC,
    PROGRESS_GAP_SHARE = 5,
    IDLE_GAP_FACTOR = 4,
    /* For a job that is past the card to reach its whole need. */
    LEAST_GRACE_US = 45 * G_USEC_PER_SEC,
};

/* What the traces show so far. */
struct look {
    uint64_t most_in_use;      /* by one process on one card, with its context */
    unsigned working, settled; /* processes that still run, and have had memory on a card */
};

bool only_waits(const struct process *process) {
    FOR_EACH(const struct framework, framework, frameworks)
        if (framework->only_waits && framework->only_waits(process))
            return true;
    return false;
}

static struct look look_at(const struct job *job, const char *folder, const struct notes *notes) {
    STRINGS_SCOPE;
    struct look look = {0};
    struct run *run = run_load(folder, NULL);
    if (!run)
        return look;
    FOR_EACH(const struct process, process, run->processes) {
        uint64_t in_use = most_in_use_by(process);
        if (in_use)
            look.most_in_use = MAX(look.most_in_use, in_use + job->gpu.context);
        /* One that was killed counts too, which at worst lets the program run to its end. */
        if (in_use && process->header.ending == ENDING_NONE) {
            look.working++;
            look.settled +=
                has_settled(notes_of(notes, process->header.pid)) || only_waits(process);
        }
    }
    run_free(run);
    return look;
}

/* A job may yet fit without some of them. */
static uint64_t all_allowances(const struct notes *notes) {
    uint64_t bytes = 0;
    FOR_EACH(const struct allowance, allowance, notes->allowances)
        bytes += allowance->bytes;
    return bytes;
}

static unsigned count_settled(const struct notes *notes) {
    unsigned count = 0;
    FOR_EACH(const struct process_notes, process, notes->processes)
        count += has_settled(process);
    return count;
}

struct shown_progress {
    const char *stage;
    uint64_t bytes;
    int64_t elapsed_us;
};

/* The lines come further apart as the run goes on, and further still while nothing changes. */
static void show_if_due(const struct observer *observer, struct shown_progress *last,
                        struct shown_progress now) {
    bool is_same = now.stage == last->stage && now.bytes == last->bytes;
    int64_t gap_us = MAX(LEAST_PROGRESS_GAP_US, last->elapsed_us / PROGRESS_GAP_SHARE);
    if (now.elapsed_us < last->elapsed_us + gap_us * (is_same ? IDLE_GAP_FACTOR : 1))
        return;
    STRINGS_SCOPE;
    const char *doing = now.bytes ? "running" : "starting";
    observer->show_progress(
        phrase("%" PRId64 " s, %s%s", now.elapsed_us / G_USEC_PER_SEC, now.stage ?: doing,
               now.bytes ? phrase(", %s so far", phrase_bytes(now.bytes)) : ""));
    *last = now;
}

enum trial_end watch_trial(const struct job *job, struct sandbox *sandbox, struct notes *notes,
                           const char *folder, const struct observer *observer) {
    int64_t start_us = g_get_monotonic_time(), give_up_us = INT64_MAX;
    int64_t next_look_us = LEAST_LOOK_GAP_US;
    struct shown_progress shown = {0};
    struct look look = {0};
    for (unsigned settled_before = 0;;) {
        bool has_ended = sandbox_wait(sandbox, TICK_MS);
        notes_catch_up(notes);
        int64_t elapsed_us = g_get_monotonic_time() - start_us;
        if (*observer->is_interrupted)
            return END_INTERRUPTED;
        if (notes->unsupported || notes->wrong_setting)
            return END_REFUSED;
        if (has_ended)
            return END_OF_PROGRAM;
        if (elapsed_us >= next_look_us || count_settled(notes) > settled_before) {
            look = look_at(job, folder, notes);
            if (look.working && look.settled == look.working)
                return END_SETTLED;
            int64_t cost_us = g_get_monotonic_time() - start_us - elapsed_us;
            next_look_us = elapsed_us + MAX(LEAST_LOOK_GAP_US, cost_us * LOOK_GAP_FACTOR);
        }
        settled_before = count_settled(notes);
        if (look.most_in_use > job->gpu.capacity + all_allowances(notes))
            give_up_us = MIN(give_up_us, elapsed_us + MAX(LEAST_GRACE_US, 2 * elapsed_us));
        if (elapsed_us >= give_up_us)
            return END_PAST_CARD;
        if (elapsed_us >= job->time_limit_us)
            return END_OF_TIME;
        show_if_due(
            observer, &shown,
            (struct shown_progress){notes->latest_stage.name, look.most_in_use, elapsed_us});
    }
}
