#include "frameworks/ggml/flags.h"

#include "advice/check_command.h"
#include "secrets/arguments.h"

#include <string.h>

static const struct {
    enum action action;
    const char *flag, *field;
} names[] = {
    {ACTION_SHORTER_CONTEXT, "-c", "n_ctx"},   {ACTION_OFFLOAD, "-ngl", "n_gpu_layers"},
    {ACTION_BATCH, "-ub", "n_ubatch"},         {ACTION_FUSED_ATTENTION, "-fa", "flash_attn"},
    {ACTION_QUANTIZE_CACHE, "-ctk", "type_k"}, {ACTION_MOVE, "-ts", "tensor_split"},
};

const char *name_for(enum dialect dialect, enum action action) {
    if (dialect == DIALECT_BENCH && action == ACTION_SHORTER_CONTEXT)
        return "-p, -n and -d";
    size_t row = 0;
    while (names[row].action != action)
        row++;
    return dialect == DIALECT_FIELDS ? names[row].field : names[row].flag;
}

static const char *decimal(uint64_t number) { return phrase("%" PRIu64, number); }

/* A switch has no value. */
static void add(GArray *remedies, struct remedy remedy, const char *name, const char *value,
                const char *what_it_does) {
    const char *typed = !value ? name : phrase(*name == '-' ? "%s %s" : "%s=%s", name, value);
    remedy.setting = (struct library_setting){.name = name,
                                              .value = value,
                                              .typed = typed,
                                              .place = *name == '-' ? ON_COMMAND_LINE : NULL};
    remedy.text = what_it_does;
    g_array_append_val(remedies, remedy);
}

static void add_layers(GArray *remedies, const struct basis *basis, const struct settings *to) {
    enum dialect dialect = basis->attempt->options.dialect;
    unsigned count = basis->model->layers->len;
    if (to->layers != basis->now.layers)
        add(remedies, REMEDY(OFFLOAD, .number = to->layers), name_for(dialect, ACTION_OFFLOAD),
            decimal(to->layers),
            phrase("as many of the %u layers as fit; the CPU runs the rest, more slowly",
                   count + 1));
    if (to->cpu_expert_layers != basis->now.cpu_expert_layers)
        add(remedies, REMEDY(OFFLOAD, .number = to->cpu_expert_layers), "--n-cpu-moe",
            decimal(to->cpu_expert_layers), "only those layers' experts run on the CPU");
}

static void add_context(GArray *remedies, const struct basis *basis, const struct settings *to,
                        bool is_longest) {
    enum dialect dialect = basis->attempt->options.dialect;
    bool is_changed = to->tokens != basis->now.tokens;
    if (!is_changed && !basis->assumes_tokens)
        return;
    add(remedies, REMEDY(SHORTER_CONTEXT, .number = (double)to->tokens),
        name_for(dialect, ACTION_SHORTER_CONTEXT), decimal(to->tokens),
        !is_changed  ? "the context that this allows for, since none was chosen yet"
        : is_longest ? "the longest context that fits"
                     : "a short context leaves room for the layers");
}

static void add_cache_types(GArray *remedies, enum dialect dialect) {
    struct remedy remedy = REMEDY(QUANTIZE_CACHE, .value = "q8_0");
    const char *type = dialect == DIALECT_FIELDS ? "GGML_TYPE_Q8_0" : remedy.value;
    add(remedies, remedy, name_for(dialect, remedy.action), type,
        "an 8-bit cache takes about half as much");
    add(remedies, remedy, dialect == DIALECT_FIELDS ? "type_v" : "-ctv", type,
        "likewise for the values");
}

static void add_flash(GArray *remedies, const struct options *options) {
    const char *value = options->dialect == DIALECT_BENCH    ? "1"
                        : options->dialect == DIALECT_FIELDS ? "True"
                        : options->has_flash_switch          ? NULL
                                                             : "on";
    add(remedies, REMEDY(FUSED_ATTENTION), name_for(options->dialect, ACTION_FUSED_ATTENTION),
        value, "flash attention never makes the matrix of scores");
}

/* Left to itself, llama.cpp splits by free memory, which the forecast does not follow. */
static void add_split(GArray *remedies, const struct basis *basis, const struct settings *to) {
    enum dialect dialect = basis->attempt->options.dialect;
    g_autoptr(GString) counts = g_string_new(NULL);
    for (unsigned card = 0; card < basis->attempt->card_count; card++)
        g_string_append_printf(counts, "%s%u",
                               !card                      ? ""
                               : dialect == DIALECT_BENCH ? "/"
                                                          : ",",
                               to->split[card]);
    add(remedies, REMEDY(MOVE), name_for(dialect, ACTION_MOVE),
        phrase(dialect == DIALECT_FIELDS ? "[%s]" : "%s", counts->str),
        "the layers that each card has room for");
}

void add_companion_remedies(GArray *remedies, const struct attempt *attempt) {
    if (attempt->options.has_projector ||
        (attempt->refused.is_projector && attempt->options.dialect == DIALECT_FLAGS))
        add(remedies, REMEDY(OFFLOAD), "--no-mmproj-offload", NULL,
            "the multimodal projector then runs on the CPU");
    if (attempt->options.has_draft)
        add(remedies, REMEDY(OFFLOAD), "-devd", "none", "the draft model then runs on the CPU");
}

GArray *remedies_for(const struct basis *basis, enum lever lever, const struct settings *settings) {
    const struct options *options = &basis->attempt->options;
    const struct settings *now = &basis->now;
    GArray *remedies = g_array_new(false, false, sizeof(struct remedy));
    add_layers(remedies, basis, settings);
    if (settings->is_quantised)
        add_cache_types(remedies, options->dialect);
    if (settings->microbatch != now->microbatch)
        add(remedies, REMEDY(BATCH, .number = (double)settings->microbatch),
            name_for(options->dialect, ACTION_BATCH), decimal(settings->microbatch),
            "a prompt is then read in smaller pieces, which is a little slower");
    add_context(remedies, basis, settings, lever != LEVER_CONTEXT_AND_LAYERS);
    if (settings->has_flash != now->has_flash)
        add_flash(remedies, options);
    if (basis->attempt->card_count > 1 && settings->layers && !has_same_placement(settings, now))
        add_split(remedies, basis, settings);
    add_companion_remedies(remedies, basis->attempt);
    return remedies;
}

void spell_as_given(struct library_setting *setting, const struct catalog *catalog) {
    static const struct {
        const char *name, *other;
    } spellings[] = {{"-c", "--ctx-size"},       {"-ngl", "--n-gpu-layers"},
                     {"-ngl", "--gpu-layers"},   {"-ub", "--ubatch-size"},
                     {"-fa", "--flash-attn"},    {"-ctk", "--cache-type-k"},
                     {"-ctv", "--cache-type-v"}, {"-ts", "--tensor-split"},
                     {"--n-cpu-moe", "-ncmoe"},  {"-devd", "--device-draft"}};
    g_auto(GStrv) words =
        g_strsplit(catalog_fact(catalog, "arguments") ?: "", ARGUMENT_SEPARATOR, -1);
    for (char **word = words; *word && setting->value; word++)
        for (size_t i = 0; i < G_N_ELEMENTS(spellings); i++)
            if (strcmp(setting->name, spellings[i].name) == 0 &&
                (strcmp(*word, spellings[i].other) == 0 || strcmp(*word, setting->name) == 0))
                setting->typed = phrase("%s %s", *word, setting->value);
}
