#include "cli/replay/report_command.h"

#include "cli/output.h"
#include "cli/replay/replay_options.h"
#include "cli/terminal.h"
#include "output/html/html.h"
#include "output/json/json.h"
#include "output/text/text.h"

#include <unistd.h>

static const struct {
    const char *name;
    char *(*write)(const struct diagnosis *, struct report_options);
    bool prefers_peak;
} formats[] = {
    {"text", report_text, .prefers_peak = true},
    {"json", report_json, .prefers_peak = false},
    {"html", report_html, .prefers_peak = false},
};

static const char help[] =
    "Usage: oomtrace-replay [report] [OPTION]... [PATH]...\n"
    "       oomtrace-replay watch|whatif|diff|export [OPTION]... [PATH]...\n"
    "Explains a run that was recorded with LD_PRELOAD=liboomtrace.so, over or not. Needs no GPU.\n"
    "\n"
    "  report  what filled the card and why; the peak and the headroom if nothing failed\n"
    "  watch   a live view of a run, or its figures for Prometheus\n"
    "  whatif  whether the run would fit on another card, or with other allocator settings\n"
    "  diff    what grew between two runs, or between two moments of one\n"
    "  export  a PyTorch snapshot, a Perfetto trace or folded stacks\n"
    "Each has its own --help.\n"
    "\n" PATH_HELP "\n"
    "  --format FORMAT    text (the default), json or html\n"
    "  --at MOMENT        the moment to show; the default is the failure, or else the end,\n"
    "                     but in text the peak of a run that ended well\n"
    "  --top N            rows in each list; the default is 10, and 0 lists everything\n"
    "  --native           add native stacks to the Python ones\n" REPLAY_OPTIONS_HELP
    "\n" MOMENT_HELP "\n"
    "Examples:\n"
    "  oomtrace-replay                            # the newest run\n"
    "  oomtrace-replay --at peak --rank 3         # what rank 3 held at its fullest\n"
    "  oomtrace-replay --format html -o run.html  # a page with a timeline\n"
    "\n"
    "Exit status: 0 if the trace was read, whatever it shows; 1 if not; 2 for wrong usage.\n";

/* Its end then shows little but what the program left for the driver to free. */
static bool has_ended_well(const struct run *run) {
    FOR_EACH(const struct process, process, run->processes)
        if (!trace_ended_well(&process->header) || process->sticky.status ||
            process_is_partial(process))
            return false;
    return run->failures->len == 0;
}

/* NULL if it would lose a finding: the sign of a spill, for one, may come after the peak. */
static struct diagnosis *peak_in_place_of(const struct diagnosis *end) {
    struct diagnosis *peak = diagnose_peak(end->scene);
    if (peak->findings->len < end->findings->len)
        g_clear_pointer(&peak, diagnosis_free);
    return peak;
}

int report_command(int count, char **arguments) {
    static const struct option known[] = {{"format", required_argument, NULL, 'f'},
                                          {"top", required_argument, NULL, 't'},
                                          {"native", no_argument, NULL, 'N'},
                                          REPLAY_OPTIONS,
                                          {0}};
    static const struct syntax syntax = {"oomtrace-replay", help, "o:", known};
    struct replay_options options = {0};
    struct report_options report = {.top = DEFAULT_TOP};
    size_t format = 0;
    for (int letter = 0; (letter = replay_option_next(count, arguments, &syntax, &options)) != -1;)
        if (letter == 'f')
            format = option_choice("--format", optarg, NAMES(formats));
        else if (letter == 't')
            report.top = option_count("--top", optarg, 0);
        else
            report.native = true;
    report.colour = !options.output && wants_colour(STDOUT_FILENO);

    struct run *run = replay_load(arguments + optind, count - optind, &options.filter);
    struct moment moment = moment_when(run, options.at);
    bool is_asked = moment.kind == AT_PEAK;
    bool wants_peak = formats[format].prefers_peak && has_ended_well(run) &&
                      (is_asked || options.at.landmark == AT_DEFAULT);
    struct diagnosis *diagnosis = diagnose(run, wants_peak ? (struct moment){AT_END, 0} : moment,
                                           failure_numbered(run, options.at.failure_number));
    struct diagnosis *peak = !wants_peak ? NULL
                             : is_asked  ? diagnose_peak(diagnosis->scene)
                                         : peak_in_place_of(diagnosis);
    g_autofree char *text = formats[format].write(peak ?: diagnosis, report);
    int status = output_text(options.output, text);
    g_clear_pointer(&peak, diagnosis_free);
    diagnosis_free(diagnosis);
    replay_finish(run);
    return status;
}
