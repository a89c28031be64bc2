#include "frameworks/ggml/explanation.h"

#include "frameworks/ggml/flags.h"
#include "measure/thresholds.h"

#include <string.h>

enum { MOST_OTHER_WAYS = 2, GGML_RANK = 4 };

static const char *const buffer_names[ROLE_COUNT] = {[ROLE_PARAMETER] = "weights",
                                                     [ROLE_KV_CACHE] = "KV cache",
                                                     [ROLE_COMPUTE_BUFFER] = "compute buffer",
                                                     [ROLE_SCRATCH_POOL] = "scratch pool"};

const char *phrase_for_tokens(const struct blame *blame) {
    uint64_t tokens = blame->basis ? blame->basis->now.tokens : blame->attempt->options.tokens;
    return tokens && tokens != WHOLE_CONTEXT ? phrase(" for %" PRIu64 " tokens", tokens) : "";
}

static const char *phrase_tensor(const struct fact *tensor) {
    uint64_t sizes[GGML_RANK];
    size_t rank = 1;
    for (size_t i = 0; i < GGML_RANK; i++) {
        sizes[i] = fact_number(tensor, phrase("ne%zu", i));
        rank = sizes[i] > 1 ? i + 1 : rank;
    }
    g_autofree struct shape *shape = shape_new(fact_text(tensor, "type"), 0, rank, sizes);
    const char *operator= fact_text(tensor, "operator") ?: "NONE";
    return phrase("%s %s%s, %s", fact_text(tensor, "name") ?: "", phrase_shape(shape),
                  strcmp(operator, "NONE") == 0 ? "" : phrase(" from %s", operator),
                  phrase_bytes(fact_number(tensor, "bytes")));
}

static void describe_refused(const struct analysis *analysis, const struct blame *blame,
                             struct finding *finding) {
    enum role role = blame->attempt->refused.role;
    const struct fact *largest = llama_fact(analysis, "llama_refused");
    if (largest && role == ROLE_COMPUTE_BUFFER)
        add_evidence(finding, "The largest tensor in the refused graph is %s.",
                     phrase_tensor(largest));
    else if (largest && role != ROLE_SCRATCH_POOL)
        add_evidence(finding, "Of %s refused, the largest is %s.",
                     phrase_count(fact_number(largest, "among"), "tensor"), phrase_tensor(largest));
}

static const char *phrase_about(uint64_t bytes) {
    enum { STEP_MIB = 10 };
    return bytes >= GIB ? phrase_estimate(bytes)
                        : phrase("%llu MiB", (bytes / MIB / STEP_MIB + 1) * STEP_MIB);
}

static void add_size(GString *list, enum role role, const char *size) {
    g_string_append_printf(list, "%s%s %s", list->len ? ", " : "", buffer_names[role], size);
}

static void describe_buffers(const struct blame *blame, struct finding *finding) {
    const struct attempt *attempt = blame->attempt;
    const struct basis *basis = blame->basis;
    struct demand demand = {0};
    if (basis && (attempt->card_count == 1 || attempt->refused.role != ROLE_PARAMETER))
        demand = demand_on(basis, &basis->now, (unsigned)(attempt->full - attempt->cards));
    const uint64_t expected[ROLE_COUNT] = {[ROLE_KV_CACHE] = demand.cache,
                                           [ROLE_COMPUTE_BUFFER] = demand.compute,
                                           [ROLE_SCRATCH_POOL] = demand.scratch};
    g_autoptr(GString) held = g_string_new(NULL), to_come = g_string_new(NULL);
    for (enum role role = 0; role < ROLE_COUNT; role++) {
        uint64_t bytes = attempt->full->wanted[role];
        if (bytes && role != blame->role && role != attempt->refused.role)
            add_size(held, role, phrase_bytes(bytes));
        else if (!bytes && expected[role])
            add_size(to_come, role, phrase_about(expected[role]));
    }
    const char *first = held->len ? phrase("Also on the card: %s.", held->str) : "";
    const char *second = to_come->len ? phrase("Yet to come, by estimate: %s.", to_come->str) : "";
    if (*first || *second)
        add_evidence(finding, "%s%s%s", first, *first && *second ? " " : "", second);
}

static void advise_each(const struct analysis *analysis, const GArray *remedies,
                        struct finding *finding) {
    FOR_EACH(struct remedy, remedy, remedies) {
        const char *typed = remedy->setting.typed;
        remedy->is_in_plan = true;
        spell_as_given(&remedy->setting, analysis->catalog);
        advise(finding, *remedy, "%s %s: %s.", finding->remedies->len ? "And" : "Set", typed,
               remedy->text);
    }
}

/* A remedy has one setting, so a way that takes several has them only in its text. */
static void advise_other_way(const GArray *remedies, struct finding *finding) {
    g_autoptr(GString) typed = g_string_new(NULL);
    FOR_EACH(const struct remedy, remedy, remedies) {
        const char *separator = *remedy->setting.name == '-' ? " " : ", ";
        g_string_append_printf(typed, "%s%s", typed->len ? separator : "", remedy->setting.typed);
    }
    struct remedy first = g_array_index(remedies, struct remedy, 0);
    if (remedies->len > 1)
        first.setting = (struct library_setting){0};
    advise(finding, first, "Or %s: %s.", typed->str, first.text);
}

/* The smallest size of the full card that would do, if the rest of what is on it stays. */
static uint64_t card_needed(const struct analysis *analysis, const struct basis *basis,
                            const struct settings *settings) {
    const struct attempt *attempt = basis->attempt;
    return bytes_less(analysis->device->card->capacity, attempt->full->room) +
           demand_total(demand_on(basis, settings, (unsigned)(attempt->full - attempt->cards)));
}

static void describe_plan(const struct analysis *analysis, const struct basis *basis,
                          const struct settings *settings, struct finding *finding) {
    finding->plan.fits = true;
    finding->plan.needs =
        MAX(card_needed(analysis, basis, &basis->now), analysis->device->card->capacity + MIB);
    finding->plan.effect =
        phrase("That takes an estimated %s of the card's %s, with the context full.",
               phrase_estimate(card_needed(analysis, basis, settings)),
               phrase_estimate(analysis->device->card->capacity));
}

static bool can_be_typed(const struct basis *basis, const struct settings *settings) {
    enum dialect dialect = basis->attempt->options.dialect;
    return dialect == DIALECT_BENCH ? settings->tokens == basis->now.tokens
                                    : dialect == DIALECT_FLAGS || !settings->cpu_expert_layers;
}

static bool is_same(const struct settings *left, const struct settings *right) {
    return has_same_placement(left, right) && left->tokens == right->tokens &&
           left->microbatch == right->microbatch && left->has_flash == right->has_flash &&
           left->is_quantised == right->is_quantised;
}

/* Returns whether any lever was enough. */
static bool advise_by_forecast(const struct analysis *analysis, const struct basis *basis,
                               const enum lever *levers, struct finding *finding) {
    struct settings found[1 + MOST_OTHER_WAYS];
    unsigned count = 0;
    bool costs_nothing = false;
    for (; *levers != LEVER_END && count < G_N_ELEMENTS(found); levers++) {
        /* If flash attention is enough, the other ways are for those who cannot use it. */
        struct settings settings = costs_nothing ? basis->now : settings_with_flash(basis);
        bool is_new = pull(basis, *levers, &settings) && can_be_typed(basis, &settings);
        for (unsigned i = 0; i < count; i++)
            is_new &= !is_same(&found[i], &settings);
        /* With no layers to move, that is a shorter context than the one already found. */
        is_new &=
            !count || *levers != LEVER_CONTEXT_AND_LAYERS || settings.layers != basis->now.layers;
        if (!is_new || (costs_nothing && found[0].has_flash == basis->now.has_flash))
            continue;
        costs_nothing |= *levers == LEVER_NONE;
        g_autoptr(GArray) remedies = remedies_for(basis, *levers, &settings);
        if (count == 0) {
            advise_each(analysis, remedies, finding);
            describe_plan(analysis, basis, &settings, finding);
        } else {
            advise_other_way(remedies, finding);
        }
        found[count++] = settings;
    }
    return count > 0;
}

static void advise_without_numbers(const struct blame *blame, struct finding *finding) {
    const struct options *options = &blame->attempt->options;
    enum dialect dialect = options->dialect;
    if (blame->role != ROLE_PARAMETER && blame->role != ROLE_KV_CACHE)
        advise(finding, REMEDY(BATCH), "Lower %s%s.", name_for(dialect, ACTION_BATCH),
               options->has_flash || options->lacks_flash ? "" : ", or turn on flash attention");
    if (blame->role != ROLE_PARAMETER)
        advise(finding, REMEDY(SHORTER_CONTEXT), "Shorten the context, with %s.",
               name_for(dialect, ACTION_SHORTER_CONTEXT));
    advise(finding, REMEDY(OFFLOAD), "Lower %s, so that the CPU runs more of the layers.",
           name_for(dialect, ACTION_OFFLOAD));
    if (blame->why_no_basis)
        add_evidence(finding, "No values are advised, since %s.", blame->why_no_basis);
}

static void advise_on_earlier(struct analysis *analysis, const struct attempt *attempt,
                              struct finding *finding) {
    const char *bytes = phrase_bytes(attempt->earlier_bytes);
    if (attempt->is_companion)
        add_evidence(finding, "What was loaded before it holds %s.", bytes);
    else if (attempt->earlier_bytes >= shortage_of(analysis)->missing)
        advise(finding, REMEDY(DROP_MODEL, .frees = attempt->earlier_bytes),
               "Free the %s that the program made before, with any model that it no longer needs: "
               "they hold %s.",
               phrase_count(attempt->earlier_contexts, "context"), bytes);
}

void explain_attempt(struct analysis *analysis, const struct blame *blame, const enum lever *levers,
                     struct finding *finding) {
    describe_buffers(blame, finding);
    describe_refused(analysis, blame, finding);
    advise_on_earlier(analysis, blame->attempt, finding);
    g_autoptr(GArray) companions = g_array_new(false, false, sizeof(struct remedy));
    if (blame->attempt->is_companion)
        add_companion_remedies(companions, blame->attempt);
    advise_each(analysis, companions, finding);
    const struct basis *basis = blame->basis;
    bool is_advised = basis && advise_by_forecast(analysis, basis, levers, finding);
    if (!is_advised && basis && basis->knows_placement)
        advise_using_less(shortage_of(analysis), finding);
    else if (!is_advised) /* fewer layers may yet do */
        advise_without_numbers(blame, finding);
    if (blame->role == ROLE_PARAMETER)
        advise(finding, REMEDY(SMALLER_MODEL), "Or use a smaller quantisation of the model.");
}
