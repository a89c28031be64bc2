#include "measure/keeper.h"

#include "measure/backward_passes.h"
#include "measure/holders.h"
#include "measure/piles.h"
#include "measure/program.h"
#include "measure/stage.h"
#include "measure/thresholds.h"
#include "measure/workload.h"
#include "memory/blocks.h"

bool is_in_generate(const struct analysis *analysis, struct trace_site site) {
    FOR_EACH(const struct frame, frame, catalog_python_stack(analysis->catalog, site.python_stack))
        if (g_strcmp0(frame->function, "generate") == 0 &&
            strstr(frame->file ?: "", "/transformers/generation/"))
            return true;
    return false;
}

/* Whether the path is that expression, or leads on from it. */
static bool leads_from(const char *path, const char *start) {
    return path && start && *start && g_str_has_prefix(path, start) &&
           strchr(".[", path[strlen(start)]);
}

/* The one whose holder is nearest to the tensor. */
static const struct fact *fact_on(const struct analysis *analysis, const char *kind,
                                  const struct holder *holder) {
    const struct fact *found = NULL;
    FOR_EACH(const struct fact, fact, facts_of(analysis, kind)) {
        const char *start = fact_text(fact, "holder");
        if (leads_from(holder->path, start) &&
            (!found || strlen(start) > strlen(fact_text(found, "holder"))))
            found = fact;
    }
    return found;
}

static int largest_first(const void *left, const void *right) {
    return descending(((const struct sharer *)left)->bytes, ((const struct sharer *)right)->bytes);
}

/* ".seen[*]" of model.head.seen[*]; or NULL. */
static const char *list_attribute(const char *path) {
    const char *dot = strrchr(path, '.');
    return dot && g_strcmp0(strchr(dot, '['), "[*]") == 0 ? dot : NULL;
}

static void find_sharers(struct analysis *analysis, const struct rise *rise,
                         struct keeper *keeper) {
    g_autoptr(GArray) all = g_array_new(false, false, sizeof(struct sharer));
    g_autoptr(GHashTable) places = g_hash_table_new(g_str_hash, g_str_equal); /* from 1 */
    FOR_EACH(const struct leak, leak, rise->leaks)
        FOR_EACH(const struct allocation, block, leak->blocks) {
            struct holder holder = identity_in(analysis, block).holder;
            if (!holder.path || !(is_collection(&holder) || holder.through_graph || rise->swells))
                continue;
            const char *attribute = list_attribute(holder.path);
            guint place = GPOINTER_TO_UINT(g_hash_table_lookup(places, attribute ?: holder.path));
            if (!place) {
                place = g_array_append_vals(all, &(struct sharer){.holder = holder}, 1)->len;
                g_hash_table_insert(places, (void *)(attribute ?: holder.path),
                                    GUINT_TO_POINTER(place));
            }
            struct sharer *sharer = &g_array_index(all, struct sharer, place - 1);
            sharer->bytes += block->bytes;
            sharer->is_on_modules |= strstr(holder.path, "._modules[*]") != NULL;
            if (sharer->is_on_modules || holder.path != sharer->holder.path)
                sharer->attribute = attribute;
        }
    g_array_sort(all, largest_first);
    FOR_EACH(const struct sharer, sharer, all)
        if (keeper->sharer_count < MOST_SHARERS &&
            is_share(sharer->bytes, rise->piled, SHARER_SHARE))
            keeper->sharers[keeper->sharer_count++] = *sharer;
}

static bool has_keyword(const struct analysis *analysis, const char *name) {
    FOR_EACH(const struct fact, fact, facts_of(analysis, "graph_keyword"))
        if (g_strcmp0(fact_text(fact, "name"), name) == 0)
            return true;
    return false;
}

/* The one that has failed has yet to free its graph. */
static bool has_run_backward_since(const struct analysis *analysis,
                                   const struct allocation *block) {
    if (analysis->request && activity_in(analysis, analysis->request->site) == DOING_BACKWARD &&
        backward_passes_of(analysis, NULL).begun <= 1)
        return false;
    return has_done_since(analysis, DOING_BACKWARD, block);
}

/* The holder's own tensor, as against what its graph has saved. */
static bool holds_numbers(struct analysis *analysis, const struct holder *holder) {
    FOR_EACH(const struct allocation, block, analysis->device->live) {
        struct identity identity = identity_in(analysis, block);
        if (identity.holder.path == holder->path && identity.holder.scope == holder->scope &&
            !identity.holder.through_graph)
            return identity.shape && shape_items(identity.shape) == 1;
    }
    return false;
}

/* Any variable that is computed from the carried one reaches the same graph, so the holder may be a
 * bystander. A total would not keep the turns' graphs apart if a state joins them. */
static const struct fact *carrier_for(const struct analysis *analysis,
                                      const struct holder *holder) {
    const struct fact *state = NULL, *total = NULL;
    FOR_EACH(const struct fact, fact, facts_of(analysis, "carried")) {
        const struct fact **best = fact_flag(fact, "is_number") ? &total : &state;
        if (!*best || leads_from(holder->path, fact_text(fact, "variable")))
            *best = fact;
    }
    return state ?: total;
}

static enum keeper_kind kind_of_graph(struct analysis *analysis, struct keeper *keeper) {
    const struct holder *holder = &keeper->holder;
    const struct fact *carrier = carrier_for(analysis, holder);
    keeper->holds_numbers = holds_numbers(analysis, holder);
    keeper->retains_graph = keeper->has_run_backward && has_keyword(analysis, "retain_graph");
    if (is_collection(holder) && !leads_from(holder->path, fact_text(carrier, "variable")))
        return KEPT_BY_RESULTS;
    keeper->fact = carrier;
    bool is_total = carrier ? fact_flag(carrier, "is_number") : keeper->holds_numbers;
    return is_total ? KEPT_BY_TOTAL : KEPT_BY_STATE;
}

/* Only create_graph makes a backward pass leave more than the gradients. */
static bool is_from_backward(struct analysis *analysis, const struct rise *rise) {
    FOR_EACH(const struct leak, leak, rise->leaks)
        if (activity_in(analysis, leak->site) == DOING_BACKWARD)
            return true;
    return false;
}

static enum keeper_kind kind_of(struct analysis *analysis, const struct rise *rise,
                                struct keeper *keeper) {
    const struct leak *top = top_leak(rise);
    const struct holder *holder = &keeper->holder;
    struct identity identity = identity_in(analysis, leak_oldest(top));
    if (!leak_oldest(top)->pool)
        return KEPT_UNFREED;
    if ((keeper->fact = fact_on(analysis, "metric", holder)) && !holder->through_graph)
        return KEPT_BY_METRIC;
    if ((keeper->fact = fact_on(analysis, "hook", holder)))
        return KEPT_BY_HOOK;
    if (is_trainers_gathering(holder))
        return KEPT_BY_TRAINER;
    if (role_is_state(identity.role) && identity.role != ROLE_BUFFER && !identity.is_inferred &&
        holder->path)
        return KEPT_MODELS;
    if ((!holder->path || strstr(holder->path, ".grad")) && has_keyword(analysis, "create_graph") &&
        is_from_backward(analysis, rise))
        return KEPT_BY_GRADIENTS;
    if (holder->through_graph)
        return kind_of_graph(analysis, keeper);
    if (!holder->path && program_of(analysis)->has_grad &&
        activity_in(analysis, top->site) == DOING_FORWARD)
        return KEPT_BY_UNNAMED;
    if (rise->swells)
        return activity_in(analysis, top->site) == DOING_FORWARD ? KEPT_BY_MODELS_CACHE
                                                                 : KEPT_BY_BUFFER;
    if (is_in_generate(analysis, top->site) && strstr(holder->scope ?: "", " at utils.py:"))
        return KEPT_BY_GENERATE;
    return strstr(holder->path ?: "", ".queue[*]") ? KEPT_BY_QUEUE : KEPT_BY_CONTAINER;
}

static bool feeds_first_backward(struct analysis *analysis, const struct keeper *keeper) {
    const struct program *program = program_of(analysis);
    bool has_graphs = keeper->kind == KEPT_BY_RESULTS || keeper->kind == KEPT_BY_TOTAL ||
                      keeper->kind == KEPT_BY_UNNAMED ||
                      (keeper->kind == KEPT_BY_CONTAINER && workload_of(analysis)->saved);
    return has_graphs && program->has_grad && program->optimizers->len && !keeper->is_in_eval &&
           !workload_of(analysis)->has_run_backward &&
           fact_flag(fact_of(analysis, "backward"), "is_written") &&
           stage_of(analysis).kind != STAGE_EVALUATION;
}

struct keeper keeper_of(struct analysis *analysis, const struct rise *rise) {
    const struct allocation *oldest = leak_oldest(top_leak(rise));
    struct keeper keeper = {.holder = leak_holder(analysis, top_leak(rise)),
                            .has_run_backward = has_run_backward_since(analysis, oldest),
                            .is_in_eval = are_all_in_eval_mode(program_of(analysis))};
    find_sharers(analysis, rise, &keeper);
    keeper.kind = kind_of(analysis, rise, &keeper);
    keeper.feeds_first_backward = feeds_first_backward(analysis, &keeper);
    return keeper;
}
