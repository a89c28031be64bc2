#include "cli/replay_options.h"

#include "cli/terminal.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char help[] =
    "Usage: oomtrace-replay [report] [OPTION]... [PATH]...\n"
    "Reports on a run that was recorded with LD_PRELOAD=liboomtrace.so. Needs no GPU.\n"
    "\n"
    "PATH is a trace, a run's folder, or a folder of runs, of which the newest is taken.\n"
    "The default is $OOMTRACE_DIR, or else oomtrace-out. Several, one from each node, are merged.\n"
    "\n"
    "  --format text|json|html        the default is text\n"
    "  --at failure|peak|end|SECONDS  the moment to show; the default is the failure, or the end\n"
    "  --failure N                    which failure, counting from 1\n"
    "  --top N                        rows in each list; the default is 10, and 0 lists "
    "everything\n"
    "  --native                       add native stacks to the Python ones\n"
    "  -o, --output FILE              write to FILE\n"
    "  -h, --help, --version\n"
    "\n"
    "Exit status: 0 if the trace was read, whatever it shows; 1 if not; 2 for wrong usage.\n";

static _Noreturn void reject(const char *option, const char *value, const char *expected) {
    say("oomtrace-replay: %s takes %s, not '%s'", option, expected, value);
    exit(EXIT_USAGE);
}

static unsigned parse_count(const char *option, const char *value, unsigned least) {
    guint64 count = 0;
    if (!g_ascii_string_to_unsigned(value, 10, least, G_MAXUINT, &count, NULL))
        reject(option, value, least ? "a whole number from 1" : "a whole number");
    return (unsigned)count;
}

static bool is(const char *value, const char *word) { return g_ascii_strcasecmp(value, word) == 0; }

static struct moment parse_moment(const char *value) {
    if (is(value, "failure"))
        return (struct moment){AT_FAILURE, 0};
    if (is(value, "peak"))
        return (struct moment){AT_PEAK, 0};
    if (is(value, "end"))
        return (struct moment){AT_END, 0};
    char *unit = NULL;
    double seconds = g_ascii_strtod(value, &unit);
    bool is_time = unit != value && (is(unit, "") || is(unit, "s") || is(unit, " s"));
    if (!is_time || !(seconds >= 0 && seconds < 1e12))
        reject("--at", value, "failure, peak, end or a number of seconds");
    return (struct moment){AT_TIME, (uint64_t)(seconds * 1e6 + 0.5)};
}

static void apply(struct replay_options *options, int letter) {
    switch (letter) {
    case 'f':
        options->json = is(g_strstrip(optarg), "json");
        options->html = is(optarg, "html");
        if (!options->json && !options->html && !is(optarg, "text"))
            reject("--format", optarg, "text, json or html");
        break;
    case 'a':
        options->moment = parse_moment(g_strstrip(optarg));
        break;
    case 'n':
        options->failure_number = parse_count("--failure", g_strstrip(optarg), 1);
        break;
    case 't':
        options->report.top = parse_count("--top", g_strstrip(optarg), 0);
        break;
    case 'N':
        options->report.native = true;
        break;
    case 'o':
        options->output = strcmp(optarg, "-") == 0 ? NULL : optarg;
        break;
    case 'h':
        exit(fputs(help, stdout) == EOF);
    case 'V':
        exit(printf("oomtrace-replay %s (trace format %d)\n", OOMTRACE_VERSION, TRACE_VERSION) < 0);
    default: /* getopt_long has said what is wrong */
        exit(EXIT_USAGE);
    }
}

struct replay_options replay_options_parse(int count, char **arguments) {
    static const struct option known[] = {
        {"format", required_argument, NULL, 'f'},
        {"at", required_argument, NULL, 'a'},
        {"failure", required_argument, NULL, 'n'},
        {"top", required_argument, NULL, 't'},
        {"native", no_argument, NULL, 'N'},
        {"output", required_argument, NULL, 'o'},
        {"help", no_argument, NULL, 'h'},
        {"version", no_argument, NULL, 'V'},
        {0},
    };
    struct replay_options options = {.report.top = DEFAULT_TOP};
    arguments[0] = "oomtrace-replay";
    for (int letter = 0; (letter = getopt_long(count, arguments, "ho:", known, NULL)) != -1;)
        apply(&options, letter);

    if (optind < count && strcmp(arguments[optind], "report") == 0)
        optind++;
    options.paths = (const char *const *)arguments + optind;
    options.path_count = (size_t)(count - optind);
    if (options.failure_number && options.moment.kind == AT_DEFAULT)
        options.moment.kind = AT_FAILURE;
    return options;
}
