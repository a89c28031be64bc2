#include "advice/check_command.h"

#include "advice/library_setting.h"
#include "gpus/models.h"
#include "measure/libraries.h"
#include "measure/thresholds.h"
#include "secrets/arguments.h"

#include <string.h>

static void add_word(GString *command, const char *word) {
    bool is_plain = g_regex_match_simple("\\A[A-Za-z0-9_@%+=:,./-]+\\z", word, G_REGEX_RAW, 0);
    g_autofree char *quoted = is_plain ? g_strdup(word) : g_shell_quote(word);
    g_string_append_printf(command, "%s%s", command->len ? " " : "", quoted);
}

static uint64_t number_fact(const struct process *process, const char *name) {
    return g_ascii_strtoull(catalog_fact(process->catalog, name) ?: "", NULL, 10);
}

/* A kernel, a prompt and a worker get their work from elsewhere. Control characters would be shown
 * escaped, and then be other arguments. A process that has changed its title has only empty ones
 * left. */
static bool can_run_again(const char *arguments) {
    return arguments &&
           !g_regex_match_simple(
               "\\x1f{8}|ipykernel|colab_kernel|from multiprocessing|[\\x01-\\x1e\\x7f]|"
               "\\A([^\\x1f]*/)?i?python[0-9.]*\\z|/ipython3?\\z|\\A\\z",
               arguments, G_REGEX_RAW, 0);
}

/* torchrun starts each rank as "python -u SCRIPT", and these ranks could all be on one host. */
static bool is_local_torchrun(const struct process *process, char **words) {
    const char *rank = catalog_fact(process->catalog, "RANK");
    return rank && g_strcmp0(rank, catalog_fact(process->catalog, "LOCAL_RANK")) == 0 &&
           g_strcmp0(words[1], "-u") == 0 &&
           number_fact(process, "WORLD_SIZE") <= number_fact(process, "visible_devices");
}

static const char *command_of(const struct process *process, const char *arguments) {
    if (!can_run_again(arguments))
        return NULL;
    g_auto(GStrv) words = g_strsplit(arguments, ARGUMENT_SEPARATOR, -1);
    g_autoptr(GString) command = g_string_new(NULL);
    add_word(command, words[0]);
    char **rest = words + 1;
    uint64_t ranks = number_fact(process, "WORLD_SIZE");
    if (ranks > 1) {
        if (!is_local_torchrun(process, words))
            return NULL;
        g_string_append_printf(command, " -m torch.distributed.run --nproc_per_node %" PRIu64,
                               ranks);
        rest++;
    }
    for (; *rest; rest++)
        add_word(command, *rest);
    return phrase("%s", command->str);
}

const char *job_command(const struct process *process) {
    return command_of(process, catalog_fact(process->catalog, "arguments"));
}

static bool is_flag(const struct remedy *remedy) {
    return remedy->is_in_plan && g_strcmp0(remedy->setting.place, ON_COMMAND_LINE) == 0;
}

/* In the place of its last use, or else at the end. `typed` has the name as the user spelled it. */
static const char *with_flag(const char *arguments, struct library_setting flag) {
    const char *name = phrase(ARGUMENT_SEPARATOR "%.*s", (int)strcspn(flag.typed, " "), flag.typed);
    if (!flag.value)
        return phrase("%s%s", arguments, name);
    name = phrase("%s" ARGUMENT_SEPARATOR, name);
    const char *start = g_strrstr(arguments, name);
    if (!start)
        return phrase("%s%s%s", arguments, name, flag.value);
    const char *value = start + strlen(name);
    return phrase("%.*s%s%s", (int)(value - arguments), arguments, flag.value,
                  strstr(value, ARGUMENT_SEPARATOR) ?: "");
}

/* A dry run's cards are all alike. */
static bool are_cards_alike(const struct analysis *analysis) {
    FOR_EACH(const struct inventory, device, analysis->state->devices)
        if (analysis->device && device->card->capacity != analysis->device->card->capacity)
            return false;
    return true;
}

static const char *planned_command(const struct analysis *analysis, const struct finding *finding) {
    const char *arguments = catalog_fact(analysis->catalog, "arguments");
    FOR_EACH(const struct remedy, remedy, finding->remedies)
        if (arguments && is_flag(remedy))
            arguments = are_cards_alike(analysis) ? with_flag(arguments, remedy->setting) : NULL;
    return command_of(analysis->process, arguments);
}

/* NAME=VALUE for --set, or NULL if oomtrace-fit cannot apply the remedy. */
static const char *assignment_for(const struct analysis *analysis, const struct remedy *remedy) {
    if (remedy->action == ACTION_SET_ENV)
        return remedy->value;
    return is_training_argument(analysis, remedy->setting)
               ? phrase("%s=%s", remedy->setting.name, remedy->setting.value)
               : NULL;
}

bool check_needs_edit(const struct analysis *analysis, const struct finding *finding) {
    FOR_EACH(const struct remedy, remedy, finding->remedies)
        if (remedy->is_in_plan && !is_flag(remedy) && !assignment_for(analysis, remedy))
            return true;
    return false;
}

/* A name can stand for cards of several sizes, and for a slice of one. */
static const char *card_argument(const struct card *card) {
    const struct gpu_model *model = gpu_model_named(card->name ?: "");
    bool is_that_size = model && is_share(MIN(model->capacity, card->capacity),
                                          MAX(model->capacity, card->capacity), SAME_CARD_SHARE);
    if (is_that_size)
        return model->key;
    return card->capacity % GIB ? phrase("%lluMiB", card->capacity / MIB)
                                : phrase("%lluGiB", card->capacity / GIB);
}

static uint64_t cards_in_use(const struct analysis *analysis) {
    const struct process *process = analysis->process;
    if (number_fact(process, "WORLD_SIZE") > 1)
        return number_fact(process, "WORLD_SIZE");
    bool has_others = analysis->state->devices->len > 1 || analysis->device->where > 0 ||
                      is_in_charge(analysis, LIBRARY_DDP);
    return has_others ? number_fact(process, "visible_devices") : 1;
}

/* A dry run needs a job that ends by itself, and accelerate launch passes on how to shard by
 * variables that are not recorded. JAX cannot start in one. */
static bool can_be_tried(const struct analysis *analysis) {
    bool is_sharded =
        is_in_charge(analysis, LIBRARY_FSDP) || is_in_charge(analysis, LIBRARY_DEEPSPEED);
    bool uses_accelerate =
        is_in_charge(analysis, LIBRARY_ACCELERATE) || is_in_charge(analysis, LIBRARY_TRAINER);
    return strcmp(analysis->framework->key, TRACE_FRAMEWORK_XLA) != 0 && analysis->device &&
           analysis->device->card->capacity && !is_in_notebook(analysis) &&
           !is_in_charge(analysis, LIBRARY_COMFYUI) && !(is_sharded && uses_accelerate);
}

const char *check_command(struct analysis *analysis, const struct finding *finding) {
    return check_command_on(analysis, finding, NULL);
}

const char *check_command_on(struct analysis *analysis, const struct finding *finding,
                             const char *card) {
    const char *job = planned_command(analysis, finding);
    if (!job || !can_be_tried(analysis))
        return NULL;
    g_autoptr(GString) command = g_string_new("oomtrace-fit --gpu");
    add_word(command, card ?: card_argument(analysis->device->card));
    if (cards_in_use(analysis) > 1)
        g_string_append_printf(command, " --gpus %" PRIu64, cards_in_use(analysis));
    FOR_EACH(const struct remedy, remedy, finding->remedies)
        if (remedy->is_in_plan && assignment_for(analysis, remedy)) {
            add_word(command, "--set");
            add_word(command, assignment_for(analysis, remedy));
        }
    return phrase("%s -- %s", command->str, job);
}
