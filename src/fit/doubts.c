#include "fit/doubts.h"

#include "base/numbers.h"
#include "fit/settings.h"
#include "words/phrases.h"

#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

/* Cards of one model differ by this much in their totals. */
#define CARD_SPREAD (200 * MIB)
/* The largest that has been measured. */
#define LARGE_CONTEXT (717 * MIB)

enum gravity { SLIGHT, GRAVE };

/* Each rank may give the same one. */
static void add(GArray *doubts, enum gravity gravity, const char *kind, const char *text) {
    struct doubt doubt = {.kind = kind, .text = intern(text), .is_grave = gravity == GRAVE};
    FOR_EACH(const struct doubt, known, doubts)
        if (known->text == doubt.text)
            return;
    g_array_append_val(doubts, doubt);
}

static void doubt_early_stop(GArray *doubts, const struct notes *notes, const struct run *run) {
    guint before = doubts->len;
    for (guint i = 0; run && i < run->processes->len; i++) {
        const struct process *process = run->processes->pdata[i];
        const struct process_notes *told = notes_of(notes, process->header.pid);
        if (told && process->header.ending == ENDING_NONE)
            FOR_EACH(const char, reason, told->unsettled)
                add(doubts, GRAVE, "unsettled", reason);
    }
    if (doubts->len == before)
        add(doubts, GRAVE, "unsettled", "It was stopped before its peak was seen to settle.");
}

/* A command can end well though the job did not, as with `python train.py | tee log` or `&`. */
static void doubt_endings(GArray *doubts, const struct run *run) {
    FOR_EACH(const struct process, process, run->processes) {
        const struct trace_header *header = &process->header;
        if (trace_ended_well(header) || most_in_use_by(process) == 0)
            continue;
        add(doubts, GRAVE, "unfinished",
            header->ending == ENDING_NONE
                ? "A process that used the card was killed, or was still running when the command "
                  "ended."
                : "A process that used the card failed.");
    }
}

/* Kernels' scratch space is at most about half of what a graph was given beforehand. */
static void doubt_idle_server(GArray *doubts, const struct job *job, const struct run *run,
                              const struct need *need) {
    uint64_t at_stake = need->peak.roles[ROLE_COMPUTE_BUFFER] / 2;
    FOR_EACH(const struct process, process, run->processes)
        if (need->fits && only_waits(process))
            add(doubts, need->bytes + at_stake > job->gpu.capacity ? GRAVE : SLIGHT, "unfinished",
                phrase("It was stopped as it waited for work. A long prompt takes more scratch "
                       "space, perhaps %s.",
                       phrase_bytes(at_stake)));
}

/* llama.cpp's own --fit chooses what its command leaves open. */
static void doubt_own_fitting(GArray *doubts, const struct run *run) {
    FOR_EACH(const struct process, process, run->processes) {
        const char *command = catalog_fact(process->catalog, "command") ?: "";
        bool is_settled =
            g_regex_match_simple(" (-ngl|--(n-)?gpu-layers) (\\d|all)", command, G_REGEX_RAW, 0) &&
            g_regex_match_simple(" (-c|--ctx-size) [1-9]", command, G_REGEX_RAW, 0);
        if (catalog_fact(process->catalog, "llama_fit") && !is_settled)
            add(doubts, SLIGHT, "setting",
                "llama.cpp sizes itself to the card, so it may have moved layers to the CPU or "
                "shortened the context. For the whole need, give it -ngl 999 and a -c.");
    }
}

static bool is_script(char *const *command) {
    for (; *command && (g_str_has_suffix(*command, "env") || strchr(*command, '=')); command++)
        continue;
    return *command &&
           g_regex_match_simple("(^|/|\\.)((ba|da|z)?sh|make)$", *command, G_REGEX_RAW, 0);
}

static void doubt_input(GArray *doubts) {
    int waiting = 0;
    if (!isatty(STDIN_FILENO) && ioctl(STDIN_FILENO, FIONREAD, &waiting) == 0 && waiting > 0)
        add(doubts, SLIGHT, "input",
            "The program's standard input was empty, unlike oomtrace-fit's.");
}

/* A block's shape is recorded only by PyTorch's hooks. */
static bool has_tensors(const struct process *process) {
    return catalog_fact(process->catalog, "torch") && catalog_shape(process->catalog, 1);
}

static void doubt_traces(GArray *doubts, const struct notes *notes, const struct run *run) {
    if (run->left_out->len)
        add(doubts, GRAVE, "partial", "A process's trace could not be read.");
    FOR_EACH(const struct process, process, run->processes) {
        const struct process_notes *told = notes_of(notes, process->header.pid);
        if (process_is_partial(process))
            add(doubts, GRAVE, "partial", "A trace stops before its process did.");
        if (has_tensors(process) && !(told && told->computes_values))
            add(doubts, GRAVE, "no-values",
                "Masks, indices and lengths were not computed, so sizes that depend on them are "
                "wrong. That happens under python -I, -E or -S.");
    }
}

static void doubt_guesses(GArray *doubts, const struct notes *notes, uint64_t spare) {
    uint64_t at_stake = 0;
    FOR_EACH(const struct doubt, doubt, notes->doubts)
        at_stake += doubt->bytes_at_stake;
    if (at_stake > spare)
        add(doubts, GRAVE, "guesses",
            phrase("Up to %s more depends on guesses, and only %s is to spare.",
                   phrase_bytes(at_stake), phrase_bytes(spare)));
}

/* What is a small error in one context is a large one in many. */
static void doubt_contexts(GArray *doubts, const struct gpu_model *gpu, const struct need *need) {
    uint64_t at_stake = need->neighbours * bytes_less(LARGE_CONTEXT, gpu->context);
    if (!gpu->key && !gpu->is_context_given && at_stake > gpu->capacity - need->bytes)
        add(doubts, GRAVE, "card",
            phrase("%u processes share the card, and CUDA may take up to %s for each. Name the "
                   "card, or give that figure in SIMGPU_CONTEXT_MIB.",
                   need->neighbours + 1, phrase_bytes(LARGE_CONTEXT)));
}

static void doubt_card(GArray *doubts, const struct gpu_model *gpu, const struct need *need) {
    uint64_t distance = MAX(gpu->capacity, need->bytes) - MIN(gpu->capacity, need->bytes);
    if (!gpu->key)
        add(doubts, SLIGHT, "card",
            phrase(
                "A size stands for a card of capability %s, on which CUDA takes %s. A real one "
                "has less than its name says, and CUDA may take 0.7 GiB: name it if it is listed.",
                gpu->capability, phrase_bytes(gpu->context)));
    else if (distance < CARD_SPREAD)
        add(doubts, SLIGHT, "card",
            phrase("It is close: cards of one model differ by up to %s, and a display takes more.",
                   phrase_bytes(CARD_SPREAD)));
}

static int graver_first(const void *left, const void *right) {
    const struct doubt *a = left, *b = right;
    return b->is_grave - a->is_grave ?: descending(a->bytes_at_stake, b->bytes_at_stake);
}

GArray *doubts_about(const struct job *job, enum trial_end end, const struct notes *notes,
                     const struct run *run, const struct need *need,
                     const struct refusal *failure) {
    GArray *doubts = g_array_new(false, false, sizeof(struct doubt));
    if (end == END_OF_TIME || end == END_PAST_CARD || end == END_INTERRUPTED)
        doubt_early_stop(doubts, notes, run);
    if (!run || !need->bytes) {
        add(doubts, GRAVE, "no-gpu", "The program did not use the card.");
        g_array_append_vals(doubts, notes->doubts->data, notes->doubts->len);
        return doubts;
    }
    if (end == END_OF_PROGRAM && !failure)
        doubt_endings(doubts, run);
    if (end == END_SETTLED && is_script(job->command))
        add(doubts, GRAVE, "unfinished",
            "The script was stopped in a program that had settled, so its later commands did not "
            "run. Give oomtrace-fit each program by itself.");
    if (end == END_SETTLED)
        doubt_idle_server(doubts, job, run, need);
    doubt_traces(doubts, notes, run);
    doubt_input(doubts);
    doubt_own_fitting(doubts, run);
    if (run->failures->len && !failure)
        add(doubts, GRAVE, "survived",
            phrase("It ran out of memory %s and went on, so it may have left work undone.",
                   phrase_count(run->failures->len, "time")));
    if (need->uncertainty)
        add(doubts, GRAVE, "allocator", need->uncertainty);
    if (need->fits) {
        doubt_contexts(doubts, &job->gpu, need);
        doubt_guesses(doubts, notes, job->gpu.capacity - need->bytes);
    }
    g_array_append_vals(doubts, notes->doubts->data, notes->doubts->len);
    if (!need->has_pool)
        add(doubts, SLIGHT, "no-values",
            "Kernels compute nothing here, so a size that depends on their results is wrong.");
    FOR_EACH(const struct assignment, setting, job->settings)
        if (uptake_of(job, notes, setting->name) != SETTING_TAKEN)
            add(doubts, SLIGHT, "setting",
                phrase("Nothing was seen to read %s, though it was in the environment.",
                       setting->name));
    FOR_EACH(const struct allowance, allowance, notes->allowances)
        if (allowance->bytes >= MIB)
            add(doubts, SLIGHT, "allowance",
                phrase("The allowance for %s is an estimate, of up to %s.", allowance->what,
                       phrase_bytes(allowance->bytes)));
    if (need->lacks_workspaces)
        add(doubts, SLIGHT, "allowance",
            "It fits only as some convolutions do without a workspace, which makes them slower.");
    doubt_card(doubts, &job->gpu, need);
    g_array_sort(doubts, graver_first);
    return doubts;
}
