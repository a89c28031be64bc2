#include "cli/fit/arguments.h"

#include "base/for_each.h"
#include "base/numbers.h"
#include "base/phrase.h"
#include "cli/card_option.h"
#include "cli/duration.h"
#include "cli/fit/assignments.h"
#include "cli/options.h"

#include <string.h>

enum { MOST_GPUS = 16, DEFAULT_SECONDS = 600 };
#define LARGEST_CARD (4096 * GIB)

static const char help[] =
    "Usage: oomtrace-fit --gpu CARD [OPTION]... [--] COMMAND [ARGUMENT]...\n"
    "       oomtrace-fit --list-gpus\n"
    "Runs COMMAND on a simulated card, and tells whether it fits. Needs no GPU. What the program\n"
    "writes is thrown away, and it has no network.\n"
    "\n"
    "  --gpu CARD          a name, such as t4, a100-80 or \"RTX 4090\", or a size\n"
    "  --gpus N            how many such cards; the default is 1\n"
    "  --try NAME=VALUES   find the largest that fits, in a range such as 1..512 or a list\n"
    "  --set NAME=VALUE    change a setting; may be repeated\n"
    "  --time DURATION     the longest that a trial may run; the default is 10m\n"
    "  --hard-limit        refuse memory past the card's size, as a real card does\n"
    "  --allow-network     let it download; Python's uploads and known trackers stay off\n"
    "  --no-protection     go on even where your files cannot be protected\n"
    "  -q, --quiet         hide the program's output and the progress\n"
    "  --format text|json  the default is text\n"
    "  -o, --output FILE   write the answer to FILE\n"
    "  --list-gpus         list the cards that have names\n"
    "  -h, --help, --version\n"
    "\n"
    "NAME is a {NAME} in the command, a field of TrainingArguments, or a variable of the "
    "environment.\n"
    "\n"
    "Examples:\n"
    "  oomtrace-fit --gpu a100-80 -- python train.py\n"
    "  oomtrace-fit --gpu 4090 --try batch=1..512 -- python train.py --batch {batch}\n"
    "  oomtrace-fit --gpu t4 --set gradient_checkpointing=True -- python finetune.py\n"
    "  oomtrace-fit --gpu h100 --gpus 8 -- torchrun --nproc_per_node 8 train.py\n"
    "\n"
    "Exit status: 0 if it fits; 3 if not; 4 for \"cannot tell\"; 1 if the program or the tool "
    "failed;\n"
    "2 for wrong usage.\n";

static void set_gpu_count(struct job *job, const char *option, const char *digits) {
    unsigned count = option_count(option, digits, 1);
    if (count > MOST_GPUS)
        usage_error("at most %d cards can be simulated, not %u", MOST_GPUS, count);
    if (job->gpu_count && job->gpu_count != count)
        usage_error("both %u and %u cards are asked for", job->gpu_count, count);
    job->gpu_count = count;
}

/* Clouds write 8xH100. */
static void set_gpu(struct job *job, const char *value) {
    g_auto(GStrv) parts =
        g_regex_split_simple("^\\s*([0-9]+)\\s*(?:[xX*]|×)\\s*(?=\\S)", value, G_REGEX_RAW, 0);
    bool has_count = g_strv_length(parts) == 3;
    if (has_count)
        set_gpu_count(job, "--gpu", parts[1]);
    job->gpu = option_card("--gpu", has_count ? parts[2] : value);
    job->gpu.capacity -= job->gpu.capacity % MIB;
    if (job->gpu.capacity <= job->gpu.context || job->gpu.capacity > LARGEST_CARD)
        usage_error("--gpu takes a size above %s and up to %s, not '%s'",
                    phrase_bytes(job->gpu.context), phrase_bytes(LARGEST_CARD), value);
}

static int64_t option_duration(const char *option, const char *value) {
    g_autofree char *text = g_strstrip(g_ascii_strdown(value, -1));
    int64_t microseconds = 0;
    if (!parse_duration(text, &microseconds) || microseconds == 0)
        option_reject(option, value, "a time such as 90s, 10m or 1h 30m", NULL);
    return microseconds;
}

/* Whether a name is a placeholder depends on the command, which comes last. */
struct typed_assignments {
    GPtrArray *settings;
    const char *search;
};

static void apply(struct arguments *arguments, struct typed_assignments *typed, int letter) {
    static const char *const formats[] = {"text", "json"};
    struct job *job = &arguments->job;
    switch (letter) {
    case 'g':
        set_gpu(job, optarg);
        break;
    case 'n':
        set_gpu_count(job, "--gpus", optarg);
        break;
    case 'y':
        if (typed->search)
            usage_error("--try can search one name. Fix the others with --set");
        typed->search = optarg;
        break;
    case 's':
        g_ptr_array_add(typed->settings, optarg);
        break;
    case 't':
        job->time_limit_us = option_duration("--time", optarg);
        break;
    case 'H':
        job->has_hard_limit = true;
        break;
    case 'N':
        job->allow_network = true;
        break;
    case 'P':
        job->no_protection = true;
        break;
    case 'q':
        arguments->quiet = true;
        break;
    case 'f':
        arguments->json = option_choice("--format", optarg, NAMES(formats)) == 1;
        break;
    case 'l':
        arguments->lists_gpus = true;
        break;
    default:
        arguments->output = option_output(optarg);
    }
}

static void take_assignments(struct arguments *arguments, const struct typed_assignments *typed) {
    struct job *job = &arguments->job;
    job->settings = g_array_new(false, false, sizeof(struct assignment));
    if (typed->search)
        arguments->candidates = option_candidates(typed->search, job->command);
    FOR_EACH(const char, text, typed->settings) {
        struct assignment setting = option_assignment("--set", text, job->command);
        if (setting.name == arguments->candidates.name)
            usage_error("%s is given to both --set and --try", setting.name);
        FOR_EACH(const struct assignment, earlier, job->settings)
            if (earlier->name == setting.name)
                usage_error("%s is given to --set twice", setting.name);
        g_array_append_val(job->settings, setting);
    }
}

/* The simulator's own setting, for a card that is not listed or that has another driver. */
static void take_context_from_environment(struct gpu_model *gpu) {
    const char *typed = g_getenv("SIMGPU_CONTEXT_MIB");
    if (!typed || !*typed)
        return;
    gpu->context = option_count("SIMGPU_CONTEXT_MIB", typed, 0) * MIB;
    gpu->is_context_given = true;
}

struct arguments arguments_parse(int count, char **words) {
    static const struct option known[] = {
        {"gpu", required_argument, NULL, 'g'},
        {"gpus", required_argument, NULL, 'n'},
        {"try", required_argument, NULL, 'y'},
        {"set", required_argument, NULL, 's'},
        {"time", required_argument, NULL, 't'},
        {"hard-limit", no_argument, NULL, 'H'},
        {"allow-network", no_argument, NULL, 'N'},
        {"no-protection", no_argument, NULL, 'P'},
        {"quiet", no_argument, NULL, 'q'},
        {"format", required_argument, NULL, 'f'},
        {"output", required_argument, NULL, 'o'},
        {"list-gpus", no_argument, NULL, 'l'},
        HELP_OPTIONS,
        {0},
    };
    static const struct syntax syntax = {"oomtrace-fit", help, "+qo:", known};
    struct arguments arguments = {.job.time_limit_us = (int64_t)DEFAULT_SECONDS * G_USEC_PER_SEC};
    struct job *job = &arguments.job;
    g_autoptr(GPtrArray) settings = g_ptr_array_new();
    struct typed_assignments typed = {settings, NULL};
    for (int letter = 0; (letter = option_next(count, words, &syntax)) != -1;)
        apply(&arguments, &typed, letter);
    if (arguments.lists_gpus)
        return arguments;
    if (!job->gpu.capacity)
        usage_error("name a card, as in: oomtrace-fit --gpu a100-80 -- python train.py. "
                    "--list-gpus lists them");
    if (optind == count)
        usage_error("name a command to run, as in: oomtrace-fit --gpu a100-80 -- python train.py");
    /* `--gpu RTX 4090` fails on RTX, but `--gpu 4060 Ti` would go on to run Ti. */
    for (int i = optind + 1; i < count && strcmp(words[optind - 1], "--") != 0; i++)
        if (strcmp(words[i], "--") == 0 && !g_find_program_in_path(words[optind]))
            usage_error("'%s' is neither an option nor a program. Put quotes around a value that "
                        "has a space",
                        words[optind]);
    job->command = words + optind;
    job->gpu_count = job->gpu_count ?: 1;
    take_context_from_environment(&job->gpu);
    take_assignments(&arguments, &typed);
    return arguments;
}
