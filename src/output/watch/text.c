#include "output/watch/text.h"

#include "base/numbers.h"
#include "output/text/inventory.h"
#include "output/watch/fitting.h"
#include "output/watch/rows.h"

/* In a small window, lines get room in this order. A list's later items come after all of these. */
enum order {
    ORDER_TITLE,
    ORDER_ALARM,
    ORDER_CHOSEN,
    ORDER_PEAK,
    ORDER_NOTE,
    ORDER_KEYS,
    ORDER_LEDGER,
    ORDER_TABLE,
    ORDER_TREND,
    ORDER_FIRST_ITEM,
    ORDER_SECOND_ITEM,
    ORDER_SPACE,
    ORDER_LATER_ITEM,
};

enum { LINES_BESIDE_TABLE = 26, WIDEST_NAME = 36, FIGURE_END = 31, NOTE_COLUMN = 53 };

struct page {
    const struct view *view;
    struct report_options options;
    struct fitting *fitting;
    int width;
};

#define add_line(page, order, ...) screen_put(fitting_add((page)->fitting, order), __VA_ARGS__)

static void add_space(const struct page *page) { fitting_add(page->fitting, ORDER_SPACE); }

static int order_of_item(guint index) {
    return index < 2 ? ORDER_FIRST_ITEM + (int)index : ORDER_LATER_ITEM + (int)index;
}

static const char *state_words(const struct view *view) {
    const char *age = phrase_duration(view->now_us - view->start_us);
    guint count = view->followers->len;
    if (view->state == RUN_OVER)
        return phrase("over after %s", age);
    if (count < 2)
        return phrase("running for %s", age);
    return phrase("%u of %u processes running after %s", view->live_count, count, age);
}

static void add_title(const struct page *page) {
    const struct view *view = page->view;
    const struct followed_run *run = view->run;
    struct screen *screen = add_line(page, ORDER_TITLE, STRONG, "oomtrace: ");
    if (run->updated < run->followers->len && !run->has_had_round) {
        screen_put(screen, STRONG, "reading trace %u of %u", run->updated + 1, run->followers->len);
    } else if (view->state == RUN_AWAITED) {
        screen_put(screen, STRONG, "waiting for a run in %s", followed_run_path(run));
    } else {
        screen_put(screen, STRONG, "%s%s, ", view->is_simulated ? "(simulated) " : "",
                   state_words(view));
        screen_put(screen, view->failure_count ? ALARM : STRONG, "%s",
                   view->failure_count ? phrase_count(view->failure_count, "failure")
                                       : "no failure");
        screen_put(screen, FAINT, "  %s", view->name);
    }
    FOR_EACH(const char, note, view->notes)
        add_line(page, ORDER_NOTE, PLAIN, "  %s", note);
}

static const char *what_went_wrong(const struct incident *incident) {
    const char *size = incident->bytes ? phrase_bytes(incident->bytes) : "memory";
    if (incident->error)
        return phrase("%s on %s", phrase_error(incident->error), phrase_device(incident->where));
    if (incident->memory == MEMORY_PINNED)
        return phrase("could not pin %s", size);
    if (incident->memory == MEMORY_ADDRESSES)
        return phrase("was refused %s of addresses", size);
    return phrase("was refused %s on %s", size, phrase_device(incident->where));
}

static const char *when_it_was(const struct view *view, const struct incident *incident) {
    if (view->state != RUN_OVER || incident->wall_us < view->start_us)
        return phrase("%s ago",
                      phrase_duration(bytes_less((uint64_t)g_get_real_time(), incident->wall_us)));
    return phrase("at %s", phrase_duration(incident->wall_us - view->start_us));
}

static void add_incidents(const struct page *page) {
    const struct view *view = page->view;
    const GArray *incidents = view->incidents;
    guint count = report_rows(page->options, incidents->len);
    if (count)
        add_space(page);
    for (guint i = 0; i < count; i++) {
        const struct incident *incident =
            &g_array_index(incidents, struct incident, incidents->len - 1 - i);
        struct screen *screen = add_line(page, i ? order_of_item(i) : ORDER_ALARM, ALARM, "  %-7s",
                                         i                 ? ""
                                         : incident->error ? "Broke"
                                                           : "Failed");
        screen_put(screen, PLAIN, "%s%s: %s %s, from %s%s", when_it_was(view, incident),
                   g_strcmp0(incident->run, view->name) ? phrase(", in %s", incident->run) : "",
                   phrase_rank_or_pid(incident->rank, incident->pid), what_went_wrong(incident),
                   incident->place, incident->survived ? ", and went on" : "");
    }
    if (count)
        add_line(page, ORDER_SECOND_ITEM, FAINT,
                 "         oomtrace-replay without watch says why.");
}

static const char *phrase_rate(double per_second) {
    if (per_second >= MIB)
        return phrase("%s a second", phrase_bytes((uint64_t)per_second));
    return per_second * 60 >= MIB
               ? phrase("%s a minute", phrase_bytes((uint64_t)(per_second * 60)))
               : phrase("%s an hour", phrase_bytes((uint64_t)(per_second * 3600)));
}

/* The one with least time left. The table marks the others. */
static void add_leak(const struct page *page, const GArray *rows) {
    const struct row *worst = NULL;
    FOR_EACH(const struct row, row, rows)
        if (leak_in(row->follower, row->lane) &&
            (!worst || leak_left_us(&row->lane->leak) < leak_left_us(&worst->lane->leak)))
            worst = row;
    if (!worst)
        return;
    const struct leak_verdict *leak = &worst->lane->leak;
    const struct process *process = worst->follower->process;
    uint64_t left_us = leak_left_us(leak);
    if (page->view->incidents->len == 0)
        add_space(page);
    struct screen *screen = add_line(page, ORDER_ALARM, ALARM, "  Leak   ");
    if (left_us != UINT64_MAX)
        screen_put(screen, STRONG, "about %s left: ", phrase_duration(left_us));
    screen_put(screen, PLAIN, "%s gains %s on %s, from %s",
               phrase_rank_or_pid(process_rank(process), process->header.pid),
               phrase_rate(leak->per_second), phrase_device(worst->lane->where), leak->place);
}

static void add_table(const struct page *page, const GArray *rows, guint first, guint count,
                      guint chosen) {
    add_space(page);
    put_table_heading(fitting_add(page->fitting, ORDER_TABLE), page->width);
    for (guint i = first; i < first + count; i++)
        put_row(fitting_add(page->fitting, ORDER_TABLE), g_array_index(rows, struct row, i),
                i == chosen, page->width);
    if (count < rows->len)
        add_line(page, ORDER_TABLE, FAINT, "  rows %u to %u of %u", first + 1, first + count,
                 rows->len);
}

static void add_heading(const struct page *page, struct row row) {
    const struct follower *follower = row.follower;
    const struct process *process = follower->process;
    const struct card *card = lane_card(row.lane);
    add_space(page);
    struct screen *screen = add_line(page, ORDER_CHOSEN, STRONG, "  %s",
                                     row.lane->where == ON_HOST ? "Pinned host memory"
                                                                : phrase_device(row.lane->where));
    if (card->name)
        screen_put(screen, PLAIN, "  %s", elided(card->name, WIDEST_NAME));
    if (card->capacity)
        screen_put(screen, PLAIN, "  %s", phrase_bytes(card->capacity));
    screen_put(screen, FAINT, "  %s%s", phrase_process(process),
               follower->memory->phase ? phrase(", during %s", follower->memory->phase) : "");
    if (!process->running || process_is_partial(process))
        add_line(page, ORDER_PEAK, FAINT, "    %s: this is as of its last record, at %s",
                 follower_is_current(follower) ? "out of sight" : phrase_state(follower),
                 phrase_duration(view_time_us(page->view, process, process->last_us)));
}

static void add_ledger(const struct page *page, struct row row) {
    struct inventory *inventory = lane_sources(row.lane);
    struct process_state state = {row.follower->process, row.lane->memory, .pinned = inventory};
    g_autoptr(GArray) lines = ledger_lines_of(&state, inventory);
    FOR_EACH(const struct ledger_line, line, lines) {
        struct screen *screen =
            add_line(page, ORDER_LEDGER, PLAIN, "    %-13s %11s  ", line->name,
                     line->bytes == UNKNOWN_BYTES ? "unknown" : phrase_bytes(line->bytes));
        if (line->bytes != UNKNOWN_BYTES && page->width >= NOTE_COLUMN)
            screen_bar(screen, line->bytes, full_scale_of(row.lane));
        screen_move_to(screen, NOTE_COLUMN);
        if (page->width > NOTE_COLUMN + MIN(printable_width(line->note), WIDEST_NAME / 2))
            screen_put(screen, FAINT, "%s", line->note);
    }
}

static void add_peak(const struct page *page, const struct lane *lane, int order, const char *name,
                     const struct highs *highs, uint64_t peak, const char *when) {
    enum { NARROWEST = 8 };
    struct screen *screen =
        add_line(page, order, STRONG, "    %-13s %11s  ", name, phrase_bytes(peak));
    int room = page->width - FIGURE_END - 2 - printable_width(when);
    if (room >= NARROWEST) {
        put_highs(screen, lane, highs,
                  room >= TIMELINE_POINTS / 2 ? TIMELINE_POINTS / 2 : NARROWEST);
        screen_put(screen, FAINT, "  %s", when);
    }
}

static void add_peaks(const struct page *page, struct row row) {
    const struct lane *lane = row.lane;
    const struct levels *in_use = lane_in_use(lane);
    const struct highs *recent = &in_use->recent;
    uint64_t peak_us = view_time_us(page->view, row.follower->process, in_use->peak_us);
    add_space(page);
    add_peak(page, lane, ORDER_PEAK, "peak in use", &in_use->whole, in_use->peak,
             in_use->peak ? phrase("at %s", phrase_duration(peak_us)) : "");
    if (recent->start_us)
        add_peak(page, lane, ORDER_TREND, "recent peak", recent, highs_highest(recent),
                 "in the last 100 s");
    if (in_use != &lane->held)
        add_peak(page, lane, ORDER_SECOND_ITEM, "peak held", &lane->held.whole, lane->held.peak,
                 "with the cache");
}

/* A title needs no line of its own, and so never stands alone. */
static struct screen *add_item(const struct page *page, guint index, const char *title,
                               const char *figure) {
    if (index == 0)
        add_space(page);
    struct screen *screen =
        add_line(page, order_of_item(index), STRONG, "  %-14s", index == 0 ? title : "");
    return screen_put(screen, PLAIN, " %12s  ", figure);
}

static void add_lines(const struct page *page, struct lane *lane) {
    const GArray *totals = lane_sources(lane)->lines;
    for (guint i = 0; i < report_rows(page->options, totals->len); i++) {
        const struct source_line_total *total = &g_array_index(totals, struct source_line_total, i);
        screen_put(add_item(page, i, "Holds most", phrase_bytes(total->bytes)), PLAIN, "in %-5u %s",
                   total->count, phrase_place(total->place));
    }
    g_autoptr(GArray) gains = line_floors_gains(lane->floors);
    for (guint i = 0; i < report_rows(page->options, gains->len); i++) {
        const struct line_gain *gain = &g_array_index(gains, struct line_gain, i);
        screen_put(add_item(page, i, "Grows most", phrase("+%s", phrase_bytes(gain->bytes))), PLAIN,
                   "in %s  %s", phrase_duration(gain->over_us), gain->place);
    }
}

/* Returns the index of the chosen row, which stays chosen when the order changes. */
static guint move_choice(struct window *window, const GArray *rows) {
    gint64 index = 0;
    FOR_EACH(const struct row, row, rows) {
        const struct trace_header *header = &row->follower->process->header;
        if (header->start_realtime_ns == window->chosen.start_ns &&
            header->pid == window->chosen.pid && row->lane->where == window->chosen.where)
            index = row_index;
    }
    index = CLAMP(index + window->move, 0, (gint64)rows->len - 1);
    if (window->move) {
        const struct row *row = &g_array_index(rows, struct row, index);
        window->chosen.start_ns = row->follower->process->header.start_realtime_ns;
        window->chosen.pid = row->follower->process->header.pid;
        window->chosen.where = row->lane->where;
    }
    window->move = 0;
    return (guint)index;
}

static void scroll_to(struct window *window, guint chosen, guint total) {
    int room = MAX(MAX(window->height / 3, window->height - LINES_BESIDE_TABLE), 1);
    window->row_count = MIN((guint)room, total);
    window->first_row = MIN(window->first_row, MIN(chosen, total - window->row_count));
    window->first_row = MAX(window->first_row, bytes_less(chosen + 1, window->row_count));
}

static void add_cards(const struct page *page, const GArray *rows, struct window *window) {
    guint chosen = window ? move_choice(window, rows) : 0;
    if (window)
        scroll_to(window, chosen, rows->len);
    if (rows->len > 1)
        add_table(page, rows, window ? window->first_row : 0,
                  window ? window->row_count : report_rows(page->options, rows->len), chosen);
    struct row row = g_array_index(rows, struct row, chosen);
    add_heading(page, row);
    add_ledger(page, row);
    add_peaks(page, row);
    add_lines(page, row.lane);
}

static void add_keys(const struct page *page, const struct window *window, guint rows) {
    add_space(page);
    struct screen *screen =
        add_line(page, ORDER_KEYS, FAINT, "  %s quits", window->has_keys ? "q" : "Ctrl-C");
    if (window->has_keys && rows > 1)
        screen_put(screen, FAINT, ", ↑ and ↓ choose a row, s sorts by %s",
                   window->is_by_rank ? "trouble and peak" : "rank");
}

char *view_text_in(const struct view *view, struct report_options options, struct window *window) {
    struct page page = {view, options, fitting_new(options.colour),
                        window ? window->width : SCREEN_WIDTH};
    g_autoptr(GArray) rows = rows_of(view, window && window->is_by_rank);
    add_title(&page);
    add_incidents(&page);
    add_leak(&page, rows);
    if (rows->len)
        add_cards(&page, rows, window);
    else if (view->followers->len)
        add_line(&page, ORDER_NOTE, PLAIN, "  No GPU has been used.");
    if (window)
        add_keys(&page, window, rows->len);
    return fitting_finish(page.fitting, page.width, window ? window->height : G_MAXINT);
}
