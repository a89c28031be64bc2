#include "output/watch/prometheus.h"

#include "base/numbers.h"
#include "output/ledger_parts.h"
#include "output/screen.h"

/* A run whose processes are restarted for ever must not have ever more series. */
enum { MOST_ENDED_PROCESSES = 64, WIDEST_LABEL = 200 };

/* X(member, name, type, help). */
#define METRICS(X)                                                                                 \
    X(RUN, "run_info", "gauge", "The run that is being followed.")                                 \
    X(LIVE, "running_processes", "gauge", "Processes of that run that are running.")               \
    X(ALL_FAILURES, "failures_total", "counter", "Out-of-memory failures in all runs followed.")   \
    X(RUNNING, "process_running", "gauge", "Whether the process is running.")                      \
    X(RECORDING, "process_recording", "gauge", "Whether it runs and is still being recorded.")     \
    X(FAILURES, "process_failures_total", "counter", "Out-of-memory failures of the process.")     \
    X(CUDA_ERROR, "process_cuda_error", "gauge", "The CUDA error that broke its context, or 0.")   \
    X(CARD, "card_info", "gauge", "The card that the process knows as this device.")               \
    X(CAPACITY, "capacity_bytes", "gauge", "The size of the card.")                                \
    X(LEDGER, "ledger_bytes", "gauge", "A part of the card, as the process sees it.")              \
    X(IN_USE, "in_use_bytes", "gauge", "Tensors if there is a pool, or else all that is held.")    \
    X(IN_USE_PEAK, "in_use_peak_bytes", "gauge", "The most that has ever been in use.")            \
    X(IN_USE_RECENT, "in_use_recent_peak_bytes", "gauge", "The most in use in the last 100 s.")    \
    X(HELD, "held_bytes", "gauge", "What the process has taken from the driver.")                  \
    X(HELD_PEAK, "held_peak_bytes", "gauge", "The most that has ever been held.")                  \
    X(HELD_RECENT, "held_recent_peak_bytes", "gauge", "The most held in the last 100 s.")          \
    X(LINE, "line_bytes", "gauge", "What is live from one of the lines that hold most.")           \
    X(LINE_GROWTH, "line_growth_bytes_per_second", "gauge",                                        \
      "How fast the least that a line holds has lately risen. It need not be a leak.")             \
    X(LEAK_RATE, "leak_bytes_per_second", "gauge", "The rate of a leak, by its largest line.")     \
    X(LEAK_LEFT, "leak_time_left_seconds", "gauge", "How long until the leak leaves no room.")

#define METRIC_NUMBER(member, name, type, help) METRIC_##member,
enum metric { METRICS(METRIC_NUMBER) METRIC_COUNT };

#define METRIC_ROW(member, name, type, help) {"oomtrace_" name, type, help},
static const struct { const char *name, *type, *help; } metrics[] = {METRICS(METRIC_ROW)};

/* The format wants each metric's samples together. */
struct samples {
    GString *of[METRIC_COUNT];
};

/* To the format, an empty label is no label. Each begins with its comma. */
static const char *label(const char *name, const char *value) {
    if (!value || !*value)
        return "";
    g_autoptr(GString) escaped = g_string_new(NULL);
    for (const char *at = elided(value, WIDEST_LABEL); *at; at++) {
        if (*at == '\\' || *at == '"')
            g_string_append_c(escaped, '\\');
        g_string_append_c(escaped, *at);
    }
    return phrase(",%s=\"%s\"", name, escaped->str);
}

static void add(struct samples *samples, enum metric metric, const char *labels, uint64_t value) {
    if (value != UNKNOWN_BYTES)
        g_string_append_printf(samples->of[metric], "%s{%s} %" PRIu64 "\n", metrics[metric].name,
                               labels + 1, value);
}

static void add_real(struct samples *samples, enum metric metric, const char *labels,
                     double value) {
    g_string_append_printf(samples->of[metric], "%s{%s} %.3f\n", metrics[metric].name, labels + 1,
                           value);
}

static const char *with(const char *labels, const char *name, const char *value) {
    return phrase("%s%s", labels, label(name, value));
}

/* Files in different folders may have one name, and then their lines have one series. */
static void add_lines(struct samples *samples, const char *labels, const GArray *totals,
                      struct report_options options) {
    g_autoptr(GPtrArray) series = g_ptr_array_new();
    g_autoptr(GHashTable) sums = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < report_rows(options, totals->len); i++) {
        const struct source_line_total *total = &g_array_index(totals, struct source_line_total, i);
        void *key = (void *)with(labels, "line", phrase_place(total->place));
        size_t sum = GPOINTER_TO_SIZE(g_hash_table_lookup(sums, key)) + total->bytes;
        if (g_hash_table_insert(sums, key, GSIZE_TO_POINTER(sum)))
            g_ptr_array_add(series, key);
    }
    FOR_EACH(const char, key, series)
        add(samples, METRIC_LINE, key, GPOINTER_TO_SIZE(g_hash_table_lookup(sums, key)));
}

static void add_gains(struct samples *samples, const char *labels, const struct lane *lane,
                      struct report_options options) {
    g_autoptr(GArray) gains = line_floors_gains(lane->floors);
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < report_rows(options, gains->len); i++) {
        const struct line_gain *gain = &g_array_index(gains, struct line_gain, i);
        const char *series = with(labels, "line", gain->place);
        if (g_hash_table_add(seen, (void *)series))
            add_real(samples, METRIC_LINE_GROWTH, series,
                     (double)gain->bytes * G_USEC_PER_SEC / (double)gain->over_us);
    }
}

static void add_leak(struct samples *samples, const char *labels, const struct leak_verdict *leak) {
    const char *series = with(labels, "line", leak->place);
    uint64_t left_us = leak_left_us(leak);
    add_real(samples, METRIC_LEAK_RATE, series, leak->per_second);
    if (left_us != UINT64_MAX)
        add_real(samples, METRIC_LEAK_LEFT, series, (double)left_us / G_USEC_PER_SEC);
}

static void add_present(struct samples *samples, const char *labels, struct lane *lane,
                        struct report_options options) {
    const struct inventory *inventory = lane_sources(lane);
    for (size_t i = 0; lane->where != ON_HOST && i < G_N_ELEMENTS(ledger_parts); i++)
        add(samples, METRIC_LEDGER, with(labels, "part", ledger_parts[i].name),
            ledger_part_bytes(&inventory->ledger, i));
    add(samples, METRIC_IN_USE, labels, lane_in_use(lane)->now);
    add(samples, METRIC_IN_USE_RECENT, labels, highs_highest(&lane_in_use(lane)->recent));
    add(samples, METRIC_HELD, labels, lane->held.now);
    add(samples, METRIC_HELD_RECENT, labels, highs_highest(&lane->held.recent));
    add_lines(samples, labels, inventory->lines, options);
    add_gains(samples, labels, lane, options);
}

/* A process that is over holds nothing, whatever its trace last showed. */
static void add_lane(struct samples *samples, const char *process_labels,
                     const struct follower *follower, struct lane *lane,
                     struct report_options options) {
    const struct card *card = lane_card(lane);
    const char *labels = with(process_labels, "device",
                              lane->where == ON_HOST           ? "pinned"
                              : lane->where == TRACE_NO_DEVICE ? "unknown"
                                                               : phrase("%d", lane->where));
    if (card->uuid || card->name)
        add(samples, METRIC_CARD, with(with(labels, "uuid", card->uuid), "name", card->name), 1);
    add(samples, METRIC_CAPACITY, labels, card->capacity ?: UNKNOWN_BYTES);
    add(samples, METRIC_IN_USE_PEAK, labels, lane_in_use(lane)->peak);
    add(samples, METRIC_HELD_PEAK, labels, lane->held.peak);
    if (follower_is_current(follower))
        add_present(samples, labels, lane, options);
    if (leak_in(follower, lane))
        add_leak(samples, labels, &lane->leak);
}

static const char *labels_of(const struct process *process) {
    return phrase("%s%s,pid=\"%u\"", label("host", catalog_fact(process->catalog, "host")),
                  label("rank", process_rank(process)), process->header.pid);
}

static int latest_first(const void *left, const void *right) {
    const struct follower *a = *(struct follower *const *)left,
                          *b = *(struct follower *const *)right;
    return b->is_live - a->is_live
               ?: descending(process_over_at_us(a->process), process_over_at_us(b->process));
}

/* A container that is restarted has the same host name and pid, and only its latest counts. */
static void add_processes(struct samples *samples, const struct view *view,
                          struct report_options options) {
    g_autoptr(GPtrArray) followers = g_ptr_array_copy(view->followers, NULL, NULL);
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    g_ptr_array_sort(followers, latest_first);
    g_ptr_array_set_size(followers,
                         (gint)MIN(followers->len, view->live_count + MOST_ENDED_PROCESSES));
    FOR_EACH(const struct follower, follower, followers) {
        const char *labels = labels_of(follower->process);
        if (!g_hash_table_add(seen, (void *)labels))
            continue;
        add(samples, METRIC_RUNNING, labels, follower->is_live);
        add(samples, METRIC_RECORDING, labels, follower_is_current(follower));
        add(samples, METRIC_FAILURES, labels, follower->failure_count);
        add(samples, METRIC_CUDA_ERROR, labels, follower->process->sticky.status);
        FOR_EACH(struct lane, lane, follower->lanes)
            if (view_shows(view, lane))
                add_lane(samples, labels, follower, lane, options);
    }
}

/* The path tells apart the files of several watchers, which node_exporter merges. */
static void add_run(struct samples *samples, const struct view *view) {
    g_autofree char *path = g_canonicalize_filename(followed_run_path(view->run), NULL);
    const char *labels = with(label("path", path), "filter", view->run->filter->words);
    if (view->name)
        add(samples, METRIC_RUN,
            with(with(labels, "run", view->name), "simulated", view->is_simulated ? "true" : NULL),
            1);
    add(samples, METRIC_LIVE, labels, view->live_count);
    add(samples, METRIC_ALL_FAILURES, labels, view->failure_count);
}

char *view_prometheus(const struct view *view, struct report_options options) {
    struct samples samples;
    for (size_t i = 0; i < METRIC_COUNT; i++)
        samples.of[i] = g_string_new(NULL);
    add_run(&samples, view);
    add_processes(&samples, view, options);
    GString *all = g_string_new(NULL);
    for (size_t i = 0; i < METRIC_COUNT; i++) {
        if (samples.of[i]->len)
            g_string_append_printf(all, "# HELP %s %s\n# TYPE %s %s\n%s", metrics[i].name,
                                   metrics[i].help, metrics[i].name, metrics[i].type,
                                   samples.of[i]->str);
        g_string_free(samples.of[i], true);
    }
    return g_string_free(all, false);
}
