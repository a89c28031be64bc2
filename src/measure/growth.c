#include "measure/growth.h"

#include "measure/ages.h"
#include "measure/filling.h"
#include "measure/history.h"
#include "measure/holders.h"
#include "measure/keeper.h"
#include "measure/model_calls.h"
#include "measure/piles.h"
#include "measure/program.h"
#include "measure/repetitions.h"
#include "measure/rising_floor.h"
#include "measure/tasks.h"
#include "measure/thresholds.h"
#include "measure/workload.h"

static bool repeats_any(struct analysis *analysis, bool inside_model) {
    const struct stack_record *stack = NULL;
    const struct stack_record *anchor = repetitions_of(analysis)->anchor;
    for (size_t at = 0;
         anchor && (stack = address_map_next(&repetitions_of(analysis)->stacks, &at));) {
        if (stack->count + 1 >= anchor->count && stack->last_event > anchor->first_event &&
            (activity_in(analysis, stack->site) == DOING_FORWARD) == inside_model)
            return true;
    }
    return false;
}

/* Each worker that starts adds its own scratch memory. */
static bool is_one_per_thread(struct analysis *analysis, const struct leak *top) {
    g_autoptr(GHashTable) threads = g_hash_table_new(NULL, NULL);
    FOR_EACH(const struct allocation, block, analysis->device->live)
        if (stack_key(block->site) == stack_key(top->site))
            g_hash_table_add(threads, GUINT_TO_POINTER(block->thread));
    return g_hash_table_size(threads) > 1 && top->blocks->len <= 2 * g_hash_table_size(threads) &&
           !history_threads_took_turns(analysis);
}

/* Likewise each coroutine, which lets go when it finishes. */
static bool is_one_per_task(struct analysis *analysis, const struct rise *rise) {
    struct tasks tasks = tasks_of(analysis);
    return tasks.bytes >= rise->piled / 2 && tasks.count >= rise->turns / 2;
}

/* A loader fills one card and moves on, where a leak would go on gaining on each. */
static bool has_moved_on(struct analysis *analysis, const struct leak *top) {
    bool was_elsewhere = false;
    FOR_EACH(const struct inventory, device, analysis->state->devices) {
        for (guint j = 0; device != analysis->device && j < device->live->len; j++) {
            const struct allocation *block = device->live->pdata[j];
            if (stack_key(block->site) != stack_key(top->site))
                continue;
            if (block->offset > leak_oldest(top)->offset)
                return false;
            was_elsewhere = true;
        }
    }
    return was_elsewhere;
}

/* With no model running in the loop, it is weights that load, or a short set-up. */
static bool is_set_up(struct analysis *analysis, const struct rise *rise) {
    const struct leak *top = top_leak(rise);
    struct identity identity = identity_in(analysis, leak_oldest(top));
    const struct frame *line =
        place_of(analysis->catalog, catalog_stack(analysis->catalog, top->site)).user;
    bool is_loading = (line && g_strcmp0(line->function, "__init__") == 0) ||
                      role_is_state(identity.role) ||
                      activity_in(analysis, top->site) == DOING_WEIGHTS ||
                      has_moved_on(analysis, top) || (identity.operation.traits & COPIES) ||
                      checkpoint_loader_in(catalog_stack(analysis->catalog, top->site));
    bool is_still_filling = (is_collection(&identity.holder) || (identity.name && rise->swells)) &&
                            is_refused_stack(analysis, top->site);
    const struct model_calls *calls = model_calls_of(analysis);
    bool runs_model = repeats_any(analysis, true) ||
                      calls_until(calls, leak_oldest(top)) + !rise->swells < calls->starts->len;
    return !runs_model && (is_loading || (!is_still_filling &&
                                          repetitions_of(analysis)->count < FEWEST_PLAIN_FILLS));
}

/* One block a layer, such as a KV cache's, or a graph that one pass is still building. */
static bool is_one_pass(struct analysis *analysis, const struct leak *top) {
    struct holder holder = identity_in(analysis, leak_oldest(top)).holder;
    const struct model_calls *calls = model_calls_of(analysis);
    bool is_in_model = activity_in(analysis, top->site) == DOING_FORWARD;
    bool is_one_call =
        is_in_model && calls_until(calls, leak_oldest(top)) == calls_until(calls, leak_newest(top));
    if (is_one_call &&
        (holder.through_graph || top->blocks->len <= workload_of(analysis)->dimensions.repeats))
        return true;
    return (is_in_model || calls->starts->len) && !has_run_again_since(analysis, leak_oldest(top));
}

/* What generate() makes anew for each token, in each layer, is its KV cache. */
static bool is_generates_cache(struct analysis *analysis, const struct leak *top) {
    const struct model_calls *calls = model_calls_of(analysis);
    return analysis->request && is_in_generate(analysis, analysis->request->site) &&
           is_in_generate(analysis, top->site) &&
           calls_until(calls, leak_oldest(top)) + 1 >= calls->starts->len;
}

/* A loop over time steps, or over views of one batch, builds the graph for one backward pass. A
 * state that meets new data at each turn, or that no training uses, is carried too far. */
static bool awaits_backward(struct analysis *analysis, const struct rise *rise) {
    const struct allocation *oldest = leak_oldest(top_leak(rise));
    struct keeper keeper = keeper_of(analysis, rise);
    const struct program *program = program_of(analysis);
    if (keeper.is_in_eval || keeper.has_run_backward)
        return false;
    if (workload_of(analysis)->activity == DOING_BACKWARD && rise->turns < FEWEST_PLAIN_FILLS)
        return true;
    if (keeper.kind == KEPT_BY_STATE)
        return !has_taken_inputs_since(analysis, oldest);
    return (keeper.kind == KEPT_BY_RESULTS || keeper.kind == KEPT_BY_UNNAMED) &&
           !keeper.holds_numbers && program->optimizers->len &&
           !workload_of(analysis)->has_run_backward && rise->turns < FEWEST_PLAIN_FILLS;
}

static bool is_one_long_job(struct analysis *analysis, const struct rise *rise) {
    const struct leak *top = top_leak(rise);
    struct holder holder = leak_holder(analysis, top);
    bool is_collected = is_collection(&holder);
    if (is_trainers_gathering(&holder))
        return false;
    if (is_one_per_task(analysis, rise))
        return true;
    if (!is_collected && is_one_per_thread(analysis, top))
        return true;
    if (activity_in(analysis, top->site) != DOING_FORWARD && !holder.through_graph)
        return is_generates_cache(analysis, top) || is_set_up(analysis, rise);
    if (is_generates_cache(analysis, top))
        return true;
    /* A block that replaces another is new, however long the loop has run. A decoder of images
     * also enlarges one from stage to stage. */
    if (rise->swells ? stack_record_of(repetitions_of(analysis), top->site)->count <=
                           MAX(workload_of(analysis)->dimensions.repeats, FEWEST_PLAIN_FILLS)
                     : is_one_pass(analysis, top))
        return true;
    if (holder.through_graph)
        return awaits_backward(analysis, rise) ||
               (is_scope_of(holder.scope, "forward") && !g_str_has_prefix(holder.path, "self."));
    /* With no name, it may be a graph that a loop inside one pass is building. */
    return !holder.path && (!repeats_any(analysis, false) || awaits_backward(analysis, rise));
}

/* Compaction leaves the other searches only the end of a rise, in which a rare leak does not show.
 * Nor does one that is too irregular to gain in step with the repetitions. */
static struct rise rise_over_whole_run(struct analysis *analysis, const struct rise *found) {
    bool is_compacted = analysis->process->dropped_until_us;
    if (found->leaks && !is_compacted)
        return (struct rise){0};
    struct rise rise = rise_of_ages(analysis);
    if (!rise.leaks || !is_share_of_card(analysis, rise.piled + rise.rounding, GROWTH_SHARE) ||
        (found->leaks && is_share(found->piled, rise.piled, 1 - SHARER_SHARE)) ||
        !rise.pace.has_work_between || is_only_filling(analysis, &rise))
        return (struct rise){0};
    bool is_one_job = is_compacted ? is_one_per_task(analysis, &rise) ||
                                         is_one_per_thread(analysis, top_leak(&rise))
                                   : is_one_long_job(analysis, &rise);
    rise.each = gain_each_repetition(analysis, &rise);
    return is_one_job ? (struct rise){0} : rise;
}

static struct rise find_rise(struct analysis *analysis) {
    static struct rise (*const searches[])(struct analysis *) = {rise_of_floor, rise_of_container,
                                                                 rise_of_buffer};
    struct rise beside = rise_beside_pool(analysis), found = {0};
    for (size_t i = 0; i < G_N_ELEMENTS(searches) && !found.leaks; i++) {
        struct rise rise = searches[i](analysis);
        if (rise.leaks && is_share_of_card(analysis, rise.piled + rise.rounding, GROWTH_SHARE) &&
            !is_one_long_job(analysis, &rise))
            found = rise;
    }
    bool is_beside = beside.piled > found.piled &&
                     is_share_of_card(analysis, beside.piled + beside.rounding, GROWTH_SHARE);
    found = is_beside ? beside : found;
    struct rise aged = rise_over_whole_run(analysis, &found);
    return aged.leaks ? aged : found;
}

struct rise rise_of(struct analysis *analysis) {
    if (!analysis->measured.rise) {
        struct rise rise = find_rise(analysis);
        analysis->measured.rise = analysis_own(analysis, g_memdup2(&rise, sizeof rise), g_free);
    }
    return *analysis->measured.rise;
}

struct leftovers leftovers_of(const struct analysis *analysis) {
    struct leftovers raised = {0}, garbage = {0};
    FOR_EACH(const struct allocation, block, analysis->device->live) {
        struct holder holder = identity_in(analysis, block).holder;
        struct leftovers *kind = holder.in_cycle ? &garbage : &raised;
        if (!holder.in_cycle && !holder.through_traceback)
            continue;
        if (!kind->largest)
            *kind = (struct leftovers){0, block, holder};
        kind->bytes += block->bytes;
    }
    return garbage.bytes > raised.bytes ? garbage : raised;
}
