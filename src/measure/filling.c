#include "measure/filling.h"

#include "measure/keeper.h"
#include "measure/model_calls.h"
#include "measure/stage_marks.h"
#include "measure/thresholds.h"
#include "measure/workload.h"

/* Words in the names of functions, in snake_case or CamelCase. */
#define WORD(lower, capital) "((?<![a-zA-Z])(" lower ")|" capital ")(ing|ed|s)?(?![a-z])"
#define WARMING_UP WORD("warm_?up|capture|autotune|prefill", "Warm[uU]p|Capture|Autotune")
#define SETTING_UP                                                                                 \
    WORD("(pre|up)?load|init(iali[sz]e)?|set_?up|restore|deserialize|prepare|prealloc(ate)?",      \
         "(Load|Preload|Upload|Init(iali[sz]e)?|Set[uU]p|Restore|Deserialize|Prepare)")

static bool has_function(const GArray *stack, const char *pattern) {
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_RAW, 0, NULL);
    FOR_EACH(const struct frame, frame, stack)
        if (frame->function && g_regex_match(regex, frame->function, 0, NULL))
            return true;
    return false;
}

static const struct allocation *middle_of(const struct leak *leak) {
    return leak->blocks->pdata[leak->blocks->len / 2];
}

/* While the later half of the leak was made. */
static bool has_model_run(struct analysis *analysis, const struct leak *leak) {
    return has_done_since(analysis, DOING_FORWARD, middle_of(leak)) &&
           calls_until(model_calls_of(analysis), leak_newest(leak)) >
               calls_until(model_calls_of(analysis), middle_of(leak));
}

static bool has_run_outside_model_since(const struct analysis *analysis, const struct leak *leak) {
    const struct memory *memory = analysis->state->memory;
    for (uint32_t stack = 1; stack < memory->stacks->len; stack++) {
        const struct stack_history *history = memory_stack_history(memory, stack);
        if (history->last_offset > middle_of(leak)->offset && history->made >= FEWEST_GAINS &&
            activity_in(analysis, (struct trace_site){.python_stack = stack}) <= DOING_INPUT)
            return true;
    }
    return false;
}

static bool is_one_pass(struct analysis *analysis, const struct leak *leak) {
    if (has_run_outside_model_since(analysis, leak))
        return false;
    const struct model_calls *calls = model_calls_of(analysis);
    return calls_until(calls, leak_oldest(leak)) + FEWEST_RISES >
           calls_until(calls, leak_newest(leak));
}

static bool is_loading(struct analysis *analysis, const struct rise *rise) {
    const struct leak *top = top_leak(rise);
    const GArray *stack = catalog_stack(analysis->catalog, top->site);
    enum activity activity = activity_in(analysis, top->site);
    struct marks marks = landmarks_in(stack);
    return activity == DOING_WEIGHTS || activity == DOING_STATE || activity == DOING_STEP ||
           activity == DOING_CACHE || marks.at[MARK_LOADING] || marks.at[MARK_COPYING] ||
           checkpoint_loader_in(stack) || has_function(stack, SETTING_UP) ||
           (!rise->pace.has_work_between &&
            (identify_operation(analysis->state->identifier, top->site).traits & COPIES));
}

bool is_brought_in_for_model(struct analysis *analysis, const struct rise *rise) {
    const struct leak *top = top_leak(rise);
    return !rise->swells && !has_done_since(analysis, DOING_FORWARD, leak_oldest(top)) &&
           has_run_again_since(analysis, middle_of(top));
}

bool is_one_generation(const struct analysis *analysis, const struct rise *rise) {
    if (!is_in_generate(analysis, top_leak(rise)->site))
        return false;
    const struct memory *memory = analysis->state->memory;
    for (uint32_t stack = 1; stack < memory->stacks->len; stack++) {
        const struct stack_history *history = memory_stack_history(memory, stack);
        if (history->last_offset < middle_of(top_leak(rise))->offset ||
            history->made < FEWEST_GAINS)
            continue;
        struct marks marks = landmarks_in(catalog_python_stack(analysis->catalog, stack));
        if (marks.at[MARK_PREFILL] || !marks.at[MARK_GENERATING])
            return false;
    }
    return true;
}

bool is_only_filling(struct analysis *analysis, const struct rise *rise) {
    const struct leak *top = top_leak(rise);
    if (has_function(catalog_stack(analysis->catalog, top->site), WARMING_UP))
        return true;
    if (activity_in(analysis, top->site) == DOING_FORWARD)
        return is_one_pass(analysis, top);
    return is_loading(analysis, rise) && !has_model_run(analysis, top);
}
