#include "frameworks/ggml/options.h"

#include "base/phrase.h"
#include "secrets/arguments.h"

#include <string.h>

enum { USUAL_MICROBATCH = 512, USUAL_BATCH = 2048, BENCH_PROMPT = 512, BENCH_GENERATION = 128 };

/* A refusal that ended in an abort was described, but never raised. */
const GPtrArray *llama_facts(const struct analysis *analysis, const char *kind) {
    const struct naming *own = analysis->request->naming;
    FOR_EACH(const struct naming, naming, analysis->process->namings)
        if (!own && naming->start_offset > analysis->request->offset)
            own = naming;
    return program_facts_of_kind(own ? own->facts : NULL, kind);
}

const struct fact *llama_fact(const struct analysis *analysis, const char *kind) {
    const GPtrArray *facts = llama_facts(analysis, kind);
    return facts->len ? facts->pdata[0] : NULL;
}

struct command {
    const struct catalog *catalog;
    char **words;
    enum dialect dialect;
};

/* The word after the last of these flags, which may be empty; else the variable's value. */
#define GIVEN(command, variable, ...) given(command, variable, LIST(__VA_ARGS__))

static const char *given(const struct command *command, const char *variable,
                         const char *const *flags) {
    if (command->dialect == DIALECT_FIELDS)
        return NULL;
    const char *value = variable && command->dialect == DIALECT_FLAGS
                            ? catalog_fact(command->catalog, phrase("LLAMA_ARG_%s", variable))
                            : NULL;
    for (char **word = command->words; *word; word++) {
        g_autofree char *flag = g_strdelimit(g_strdup(*word), "_", '-');
        if (g_strv_contains(flags, flag))
            value = phrase("%s", word[1] ?: "");
    }
    return value;
}

/* llama-bench takes lists, of which the largest needs most. */
static uint64_t number_in(const char *text, uint64_t otherwise) {
    if (!text || !g_ascii_isdigit(*text))
        return otherwise;
    g_auto(GStrv) items = g_strsplit_set(text, ",-", -1);
    uint64_t largest = 0;
    for (char **item = items; *item; item++)
        largest = MAX(largest, g_ascii_strtoull(*item, NULL, 10) & G_MAXINT32);
    return largest;
}

static bool is_off(const char *value) {
    return value && g_strv_contains(LIST("off", "0", "false", "disabled"), value);
}

static bool is_on(const char *value) { return value && !is_off(value); }

static const char *whole_path(const struct catalog *catalog, const char *path) {
    return !path || *path == '/' ? path
                                 : phrase("%s/%s", catalog_fact(catalog, "directory") ?: "", path);
}

static bool passes_through(const struct analysis *analysis, struct trace_site site,
                           const char *function) {
    FOR_EACH(const struct frame, frame, catalog_native_stack(analysis->catalog, site.native_stack))
        if (g_str_has_prefix(frame->function ?: "", function))
            return true;
    return false;
}

/* The tools' way to load a model changed in the same week as --fit came. */
static enum era era_in_stacks(const struct analysis *analysis) {
    const GPtrArray *live = analysis->device->live;
    const struct allocation *largest = live->len ? live->pdata[0] : NULL;
    struct trace_site site = largest ? largest->site : analysis->request->site;
    if (passes_through(analysis, site, "common_init_result::"))
        return ERA_SINCE_FIT;
    return passes_through(analysis, site, "common_init_from_params") ? ERA_BEFORE_FIT : ERA_UNKNOWN;
}

static enum dialect dialect_of(const struct analysis *analysis, const char *program) {
    g_autofree char *name = g_path_get_basename(program ?: "");
    if (strcmp(name, "llama-bench") == 0)
        return DIALECT_BENCH;
    bool is_tool =
        g_str_has_prefix(name, "llama-") || (strstr(name, "llama") && era_in_stacks(analysis));
    return is_tool ? DIALECT_FLAGS : DIALECT_FIELDS;
}

static uint64_t tokens_in(const struct command *command) {
    if (command->dialect == DIALECT_BENCH) {
        uint64_t prompt = number_in(GIVEN(command, NULL, "-p", "--n-prompt"), BENCH_PROMPT);
        uint64_t new_tokens = number_in(GIVEN(command, NULL, "-n", "--n-gen"), BENCH_GENERATION);
        return MAX(MAX(prompt, new_tokens), 2 * number_in(GIVEN(command, NULL, "-pg"), 0)) +
               number_in(GIVEN(command, NULL, "-d", "--n-depth"), 0);
    }
    const char *tokens = GIVEN(command, "CTX_SIZE", "-c", "--ctx-size");
    return tokens ? number_in(tokens, 0) ?: WHOLE_CONTEXT : 0;
}

static void read_context(const struct command *command, struct options *options) {
    const char *flash = GIVEN(command, "FLASH_ATTN", "-fa", "--flash-attn");
    const char *on_cpu = GIVEN(command, "NO_KV_OFFLOAD", "-nkvo", "--no-kv-offload");
    bool is_bench = command->dialect == DIALECT_BENCH;
    options->tokens = tokens_in(command);
    options->microbatch =
        MIN(number_in(GIVEN(command, "UBATCH", "-ub", "--ubatch-size"), 0) ?: USUAL_MICROBATCH,
            number_in(GIVEN(command, "BATCH", "-b", "--batch-size"), 0) ?: USUAL_BATCH);
    options->sequences = number_in(GIVEN(command, "N_PARALLEL", "-np", "--parallel"), 0) ?: 1;
    options->key_type = GIVEN(command, "CACHE_TYPE_K", "-ctk", "--cache-type-k");
    options->value_type = GIVEN(command, "CACHE_TYPE_V", "-ctv", "--cache-type-v");
    options->has_flash = flash ? is_on(flash) : command->dialect == DIALECT_FLAGS;
    options->has_cache_on_cpu = is_on(on_cpu) || is_off(GIVEN(command, "KV_OFFLOAD", NULL));
    options->has_whole_windows =
        command->dialect == DIALECT_FIELDS || (!is_bench && GIVEN(command, NULL, "--swa-full"));
}

static void read_placement(const struct command *command, struct options *options) {
    const char *mode = GIVEN(command, "SPLIT_MODE", "-sm", "--split-mode") ?: "layer";
    const char *cards = GIVEN(command, "DEVICE", "-dev", "--device");
    options->layers = number_in(
        GIVEN(command, "N_GPU_LAYERS", "-ngl", "--gpu-layers", "--n-gpu-layers"), UINT64_MAX);
    options->cpu_expert_layers =
        is_on(GIVEN(command, "CPU_MOE", "-cmoe", "--cpu-moe"))
            ? UINT64_MAX
            : number_in(GIVEN(command, "N_CPU_MOE", "-ncmoe", "--n-cpu-moe"), 0);
    options->has_one_card = strcmp(mode, "none") == 0 || (cards && !strpbrk(cards, ",/"));
    options->has_chosen_cards = cards;
    options->splits_rows = strcmp(mode, "none") != 0 && strcmp(mode, "layer") != 0;
    options->overrides_tensors = GIVEN(command, NULL, "-ot", "--override-tensor");
}

static void read_files(const struct command *command, struct options *options) {
    options->model = whole_path(command->catalog, GIVEN(command, "MODEL", "-m", "--model"));
    options->adapter = whole_path(command->catalog, GIVEN(command, NULL, "--lora"));
    options->has_draft =
        GIVEN(command, "MODEL_DRAFT", "-md", "--model-draft", "-hfd", "-hfrd", "--hf-repo-draft") &&
        g_strcmp0(GIVEN(command, NULL, "-devd", "--device-draft"), "none") != 0;
    options->has_projector = GIVEN(command, "MMPROJ", "-mm", "--mmproj", "-mmu", "--mmproj-url") &&
                             !GIVEN(command, NULL, "--no-mmproj-offload", "--no-mmproj");
}

static const char *text_if_any(const struct fact *fact, const char *key) {
    return *(fact_text(fact, key) ?: "") ? fact_text(fact, key) : NULL;
}

/* Those of a trial pass are the user's too, but for the context's length. */
static void take_seen_context(const struct fact *seen, bool has_context, struct options *options) {
    const char *flash = text_if_any(seen, "flash_attention");
    uint64_t batch = fact_number(seen, "batch");
    if (!batch)
        return;
    if (has_context)
        options->tokens = fact_number(seen, "tokens") ?: WHOLE_CONTEXT;
    options->microbatch = MIN(fact_number(seen, "microbatch") ?: batch, batch);
    options->sequences = fact_number(seen, "sequences") ?: 1;
    options->key_type = text_if_any(seen, "key_type") ?: options->key_type;
    options->value_type = text_if_any(seen, "value_type") ?: options->value_type;
    options->has_flash = flash ? is_on(flash) : options->has_flash;
    options->has_flash_switch = fact_flag(seen, "has_flash_switch");
}

static void take_seen(const struct analysis *analysis, const struct command *command,
                      bool has_context, struct options *options) {
    const struct fact *seen = llama_fact(analysis, "llama");
    if (!seen)
        return;
    options->era = fact_flag(seen, "can_fit") ? ERA_SINCE_FIT : ERA_BEFORE_FIT;
    options->model = catalog_fact(analysis->catalog, "llama_model");
    options->model_bytes = fact_number(seen, "file_bytes");
    take_seen_context(seen, has_context, options);
    if (options->has_flash_switch)
        options->has_flash = is_on(GIVEN(command, "FLASH_ATTN", "-fa", "--flash-attn"));
    if (fact_flag(seen, "has_graph")) {
        options->lacks_flash = options->has_flash && !fact_flag(seen, "graph_has_flash");
        options->has_flash = fact_flag(seen, "graph_has_flash");
    }
}

struct options options_of(const struct analysis *analysis, bool has_context) {
    /* A command that is very long is kept only as one text. */
    const char *arguments = catalog_fact(analysis->catalog, "arguments");
    g_auto(GStrv) words =
        g_strsplit(arguments ?: catalog_fact(analysis->catalog, "command") ?: "",
                   arguments ? ARGUMENT_SEPARATOR : " ", -1);
    struct command command = {analysis->catalog, words, dialect_of(analysis, words[0])};
    struct options options = {.dialect = command.dialect, .era = era_in_stacks(analysis)};
    read_context(&command, &options);
    read_placement(&command, &options);
    read_files(&command, &options);
    take_seen(analysis, &command, has_context, &options);
    return options;
}
