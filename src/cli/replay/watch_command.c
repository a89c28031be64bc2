#include "cli/replay/watch_command.h"

#include "cli/duration.h"
#include "cli/output.h"
#include "cli/progress.h"
#include "cli/replay/full_screen.h"
#include "cli/replay/replaced_file.h"
#include "cli/replay/replay_options.h"
#include "cli/terminal.h"
#include "output/watch/json.h"
#include "output/watch/prometheus.h"
#include "output/watch/text.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    SHORTEST_INTERVAL_US = G_USEC_PER_SEC / 100,
    /* Unless an interval is given, a large run is shown less often, so as to stay cheap. */
    REST_FOR_EACH_US_OF_WRITING = 100,
    LONGEST_REST_US = 10 * G_USEC_PER_SEC,
    LONGEST_DEAFNESS_US = G_USEC_PER_SEC / 5, /* to keys, while traces are read */
    SECOND_LOOK_US = G_USEC_PER_SEC / 2,
};

enum { TEXT, JSON, PROMETHEUS };

static const struct format {
    const char *name;
    char *(*write)(const struct view *, struct report_options);
    int64_t interval_s;
    unsigned top;
} formats[] = {
    [TEXT] = {"text", view_text, 1, DEFAULT_TOP},
    [JSON] = {"json", view_json, 1, DEFAULT_TOP},
    [PROMETHEUS] = {"prometheus", view_prometheus, 5, 5},
};

static const char help[] =
    "Usage: oomtrace-replay watch [OPTION]... [PATH]...\n"
    "Follows a run as it is recorded: each card's ledger, its true peaks and their trend, the "
    "lines\n"
    "that hold and grow most, leaks and failures. It only reads the traces.\n"
    "\n" PATH_HELP
    "It waits for a run that has not begun, and moves on to a newer one when one is over.\n"
    "\n"
    "  --format FORMAT    text (the default), json (one line for each update) or prometheus\n"
    "  --interval TIME    between updates: 0.5, 10s, 1m; the default is 1 s, or 5 s for "
    "prometheus\n"
    "  --once             write one update, and exit\n"
    "  --top N            rows in each list; the default is 10, or 5 for prometheus; 0 lists all\n"
    "  --rank LIST        only these ranks: 3, or 0,2,4-7\n"
    "  --pid LIST         only these processes\n"
    "  --device LIST      only these cards: 1, cuda:1, a UUID, or pinned for pinned host memory\n"
    "  -o, --output FILE  replace FILE, in one step, at each update\n"
    "  -h, --help         show this help\n"
    "  --version          show the version\n"
    "\n"
    "In a terminal, q quits, the arrows choose a row, and s sorts. With -o it goes on until it is\n"
    "stopped. A pipe gets updates until the run is over, or just one of prometheus.\n"
    "\n"
    "Examples:\n"
    "  oomtrace-replay watch\n"
    "  oomtrace-replay watch --format json --rank 0 | jq '.processes[].devices[].in_use.peak'\n"
    "  oomtrace-replay watch --format prometheus -o /var/lib/node_exporter/oomtrace.prom\n";

struct session {
    struct followed_run *run;
    const struct format *format;
    struct report_options report;
    int64_t interval_us;   /* 0 unless it was given */
    int64_t writing_us[2]; /* what the last two updates took to put together */
};

static int64_t option_interval(const char *value) {
    g_autofree char *plain = g_strstrip(g_ascii_strdown(value, -1));
    int64_t interval_us = 0;
    if (!parse_duration(plain, &interval_us) || interval_us < SHORTEST_INTERVAL_US)
        option_reject("--interval", value, "a time of at least 10 ms, such as 0.5, 10s or 1m",
                      NULL);
    return interval_us;
}

/* In a window it is text. */
static char *write_update(struct session *session, struct window *window) {
    STRINGS_SCOPE;
    int64_t start_us = g_get_monotonic_time();
    struct view *view = view_new(session->run);
    char *text = window ? view_text_in(view, session->report, window)
                        : session->format->write(view, session->report);
    view_free(view);
    session->writing_us[1] = session->writing_us[0];
    session->writing_us[0] = g_get_monotonic_time() - start_us;
    return text;
}

/* One slow update, such as the first, which reads symbols, says nothing of the next. */
static int64_t rest_us(const struct session *session) {
    int64_t earned_us =
        REST_FOR_EACH_US_OF_WRITING * MIN(session->writing_us[0], session->writing_us[1]);
    return session->interval_us
               ?: CLAMP(earned_us, session->format->interval_s * G_USEC_PER_SEC, LONGEST_REST_US);
}

static void apply_key(struct window *window, enum key key) {
    int page = (int)window->row_count;
    const int moves[] = {[KEY_UP] = -1,          [KEY_DOWN] = 1,         [KEY_PAGE_UP] = -page,
                         [KEY_PAGE_DOWN] = page, [KEY_FIRST] = G_MININT, [KEY_LAST] = G_MAXINT};
    window->move = key < G_N_ELEMENTS(moves) ? moves[key] : 0;
    window->is_by_rank ^= key == KEY_SORT;
}

static int show_in_terminal(struct session *session) {
    struct window window = {.has_keys = full_screen_begin()};
    int64_t due_us = 0;
    for (enum key key = KEY_REDRAW; key != KEY_QUIT; key = full_screen_wait(due_us)) {
        int64_t now_us = g_get_monotonic_time();
        bool is_round_over =
            now_us >= due_us && followed_run_update(session->run, now_us + LONGEST_DEAFNESS_US);
        apply_key(&window, key);
        full_screen_size(&window.width, &window.height);
        g_autofree char *text = write_update(session, &window);
        full_screen_draw(text);
        if (is_round_over)
            due_us = g_get_monotonic_time() + rest_us(session);
    }
    return EXIT_SUCCESS;
}

static void update_all(struct followed_run *run) {
    bool is_first = !run->has_had_round;
    followed_run_update(run, G_MAXINT64);
    if (is_first && followed_run_needs_second_look(run)) {
        g_usleep(SECOND_LOOK_US);
        followed_run_update(run, G_MAXINT64);
    }
}

/* Once it has worked, trouble such as a full disk may pass, and is told once. */
static int keep_file(struct session *session, const char *path, bool is_once) {
    for (int round = 0, trouble = 0;; round = 1) {
        g_autofree char *text = write_update(session, NULL);
        int reason = replace_file(path, text) ? 0 : errno;
        if (reason && reason != trouble)
            say("oomtrace-replay: cannot write %s: %s", path, g_strerror(reason));
        trouble = reason;
        if (round == 0 && (trouble || is_once))
            return trouble ? EXIT_FAILURE : EXIT_SUCCESS;
        g_usleep((gulong)rest_us(session));
        update_all(session->run);
    }
}

/* Returns false as soon as the reader has gone, as `head` does. */
static bool rest_while_read(FILE *file, int64_t length_us) {
    struct timespec timeout = {length_us / G_USEC_PER_SEC, length_us % G_USEC_PER_SEC * 1000};
    return ppoll(&(struct pollfd){.fd = fileno(file)}, 1, &timeout, NULL) <= 0;
}

static int stream(struct session *session, const char *path, bool is_once) {
    FILE *file = output_open(path);
    if (!file)
        return EXIT_FAILURE;
    for (const char *gap = "";; gap = session->format == &formats[TEXT] ? "\n" : "") {
        g_autofree char *text = write_update(session, NULL);
        bool is_over = session->run->has_had_traces && !followed_run_is_live(session->run);
        if (fprintf(file, "%s%s", gap, text) < 0 || fflush(file) != 0 || is_once || is_over ||
            !rest_while_read(file, rest_us(session)))
            return output_close(file, path);
        update_all(session->run);
    }
}

/* With no later update to wait for, nothing to show is an error. Prometheus is told even that. */
static void insist_on_processes(const struct followed_run *run) {
    FOR_EACH(const struct follower, follower, run->followers)
        if (follower->memory)
            return;
    if (run->has_had_traces)
        usage_error("nothing matches %s", run->filter->words);
    g_autoptr(GPtrArray) problems = g_ptr_array_new();
    followed_run_list_problems(run, problems);
    say("oomtrace-replay: %s", (const char *)problems->pdata[0]);
    exit(EXIT_FAILURE);
}

static int run_session(struct session *session, const char *output, bool is_once) {
    bool is_metrics = session->format == &formats[PROMETHEUS];
    if (session->format == &formats[TEXT] && !output && !is_once && full_screen_is_possible())
        return show_in_terminal(session);
    progress_stage("reading the traces");
    progress_start();
    update_all(session->run);
    progress_stop();
    if (is_once && !is_metrics)
        insist_on_processes(session->run);
    if (output && can_replace(output))
        return keep_file(session, output, is_once);
    /* Two sets of metrics in one stream would have every series twice. */
    return stream(session, output, is_once || is_metrics);
}

int watch_command(int count, char **arguments) {
    static const struct option known[] = {{"format", required_argument, NULL, 'f'},
                                          {"interval", required_argument, NULL, 'i'},
                                          {"once", no_argument, NULL, '1'},
                                          {"top", required_argument, NULL, 't'},
                                          FILTER_AND_OUTPUT_OPTIONS,
                                          {0}};
    static const struct syntax syntax = {"oomtrace-replay watch", help, "o:", known};
    struct replay_options options = {0};
    struct session session = {.format = &formats[TEXT]};
    const char *top = NULL;
    bool is_once = false;
    for (int letter = 0; (letter = replay_option_next(count, arguments, &syntax, &options)) != -1;)
        if (letter == 'f')
            session.format = &formats[option_choice("--format", optarg, NAMES(formats))];
        else if (letter == 'i')
            session.interval_us = option_interval(optarg);
        else if (letter == 't')
            top = optarg;
        else
            is_once = true;
    session.report.top = top ? option_count("--top", top, 0) : session.format->top;
    session.report.colour = !options.output && wants_colour(STDOUT_FILENO);

    g_autoptr(GPtrArray) paths = replay_paths(arguments + optind, count - optind);
    session.run = followed_run_new((const char *const *)paths->pdata, paths->len, &options.filter);
    int status = run_session(&session, options.output, is_once);
    followed_run_free(session.run);
    return status;
}
