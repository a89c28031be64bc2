#include "output/watch/view.h"

#include "base/numbers.h"

enum { MOST_PROBLEMS = 3 };

uint64_t rank_number(const char *rank) {
    guint64 number = UNKNOWN_BYTES;
    g_ascii_string_to_unsigned(rank ?: "", 10, 0, G_MAXINT64, &number, NULL);
    return number;
}

static int by_rank(const void *left, const void *right) {
    const struct process *a = (*(struct follower *const *)left)->process;
    const struct process *b = (*(struct follower *const *)right)->process;
    return ascending(rank_number(process_rank(a)), rank_number(process_rank(b)))
               ?: ascending(a->header.start_realtime_ns, b->header.start_realtime_ns)
                      ?: ascending(a->header.pid, b->header.pid);
}

/* Two paths may lead to one process, or to copies of its trace. */
static void list_processes(struct view *view) {
    GPtrArray *followers = view->followers;
    FOR_EACH(struct follower, follower, view->run->followers)
        if (follower->memory)
            g_ptr_array_add(followers, follower);
    g_ptr_array_sort(followers, by_rank);
    for (guint i = followers->len; i-- > 1;)
        if (by_rank(followers->pdata + i, followers->pdata + i - 1) == 0)
            g_ptr_array_remove_index(followers, i);
    FOR_EACH(const struct follower, follower, followers)
        view->live_count += follower->is_live;
}

/* As in a report, times are those of the whole run whatever the filter hides. */
static void describe_run(struct view *view) {
    const struct process *first = NULL;
    FOR_EACH(const struct follower, follower, view->run->followers) {
        const struct process *process = follower->process;
        if (!process)
            continue;
        if (!first || process_wall_us(process, 0) < process_wall_us(first, 0))
            first = process;
        view->now_us = MAX(view->now_us, process_wall_us(process, process->last_us));
        view->is_simulated |= process_simulated_card(process) != NULL;
    }
    if (!first)
        return;
    g_autofree char *name = run_name_of(first);
    view->name = intern(name);
    view->start_us = process_wall_us(first, 0);
    view->state = followed_run_is_live(view->run) ? RUN_LIVE : RUN_OVER;
    if (view->state == RUN_LIVE)
        view->now_us = MAX(view->now_us, (uint64_t)g_get_real_time());
}

static void gather_incidents(struct view *view) {
    incidents_add_all(view->incidents, view->run->past_incidents);
    view->failure_count = view->run->past_failure_count;
    FOR_EACH(const struct follower, follower, view->followers) {
        incidents_add_all(view->incidents, follower->incidents);
        view->failure_count += follower->failure_count;
    }
}

#define add_note(view, ...) g_ptr_array_add((view)->notes, (void *)phrase(__VA_ARGS__))

static void add_notes(struct view *view) {
    const struct followed_run *run = view->run;
    g_autoptr(GPtrArray) problems = g_ptr_array_new();
    followed_run_list_problems(run, problems);
    if (view->state == RUN_AWAITED && run->has_had_traces)
        add_note(view, "The run's traces have gone.");
    for (guint i = 0; i < MIN(problems->len, MOST_PROBLEMS); i++)
        add_note(view, "%s%s",
                 view->state == RUN_AWAITED ? "" : "Left out: ", (const char *)problems->pdata[i]);
    if (problems->len > MOST_PROBLEMS)
        add_note(view, "%u more could not be read.", problems->len - MOST_PROBLEMS);
    if (view->state != RUN_AWAITED && view->followers->len == 0 && run->filter->words)
        add_note(view, "Nothing matches %s.", run->filter->words);

    guint partial = 0;
    bool may_lack_peaks = false;
    FOR_EACH(const struct follower, follower, view->followers) {
        partial += process_is_partial(follower->process);
        may_lack_peaks |= follower->may_lack_peaks;
    }
    if (may_lack_peaks)
        add_note(view, "The program outran compaction, so a peak may have been higher.");
    if (partial)
        add_note(view, "%s %s early: later memory and failures are missing.",
                 phrase_count(partial, "trace"), partial == 1 ? "stops" : "stop");
}

struct view *view_new(const struct followed_run *run) {
    struct view *view = g_new(struct view, 1);
    *view = (struct view){run, .followers = g_ptr_array_new(), .incidents = incidents_new(),
                          .notes = g_ptr_array_new()};
    list_processes(view);
    describe_run(view);
    gather_incidents(view);
    add_notes(view);
    return view;
}

void view_free(struct view *view) {
    g_ptr_array_unref(view->followers);
    g_array_unref(view->incidents);
    g_ptr_array_unref(view->notes);
    g_free(view);
}

/* PyTorch pins a few bytes to read any scalar back. */
bool view_shows(const struct view *view, const struct lane *lane) {
    const struct filter *filter = view->run->filter;
    return filter_passes_where(filter, lane->memory->process, lane->where) &&
           (lane->where != ON_HOST || filter->wheres || lane->held.peak >= MIB);
}

uint64_t view_time_us(const struct view *view, const struct process *process, uint64_t time_us) {
    return process_wall_us(process, time_us) - view->start_us;
}

const struct leak_verdict *leak_in(const struct follower *follower, const struct lane *lane) {
    return follower_is_current(follower) && lane->leak.place ? &lane->leak : NULL;
}

uint64_t leak_left_us(const struct leak_verdict *leak) {
    uint64_t since_us = (uint64_t)(g_get_monotonic_time() - leak->judged_us);
    return leak->left_us == UINT64_MAX ? UINT64_MAX : bytes_less(leak->left_us, since_us);
}
