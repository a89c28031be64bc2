#include "frameworks/torch/allocator/runner.h"

struct runner runner_start(struct allocator_trial *trial, enum tie_break ties) {
    *trial = (struct allocator_trial){trial->settings, trial->capacity, .fits = true};
    return (struct runner){
        .trial = trial,
        .cache = cache_new(&trial->settings, MIN(trial->capacity, ANY_SIZE) ?: ANY_SIZE, ties),
        .least_room = ANY_SIZE};
}

void runner_finish(struct runner *runner, bool had_failure) {
    struct allocator_trial *trial = runner->trial;
    trial->peak_reserved = MAX(runner->cache->peak, runner->peak_with_custom);
    trial->retries = runner->cache->retries;
    if (trial->fits && !had_failure)
        trial->margin = runner->least_room;
    g_clear_pointer(&runner->refused_workspaces, g_hash_table_unref);
    cache_free(runner->cache);
}

uint64_t runner_room(const struct runner *runner, const struct step *step) {
    return bytes_less(runner->cache->capacity, step->libraries + step->others);
}

static uint64_t left_with(const struct runner *runner, const struct step *step, uint64_t reserved) {
    return bytes_less(MIN(runner_room(runner, step), bytes_less(runner->cache->cap, step->custom)),
                      reserved);
}

uint64_t runner_margin(const struct runner *runner, const struct step *step) {
    const struct cache *cache = runner->cache;
    uint64_t kept = cache->reserved;
    FOR_EACH(const struct shelf, shelf, cache->shelves)
        kept -= cache_releasable(cache, shelf);
    return left_with(runner, step, kept);
}

static uint64_t total(const struct runner *runner, const struct step *step) {
    return runner->cache->reserved + step->libraries + step->others;
}

static inline void note_total(struct runner *runner, const struct step *step) {
    runner->trial->peak_total =
        MAX(runner->trial->peak_total, MIN(total(runner, step), runner->cache->capacity));
    runner->peak_with_custom =
        MAX(runner->peak_with_custom, runner->cache->reserved + step->custom);
    runner->least_room = MIN(runner->least_room, left_with(runner, step, runner->cache->reserved));
}

static void stop(struct runner *runner, const struct step *step, uint64_t bytes,
                 uint64_t shortfall) {
    struct allocator_trial *trial = runner->trial;
    trial->fits = false;
    trial->shortfall = shortfall;
    trial->stop.early = !step->is_failure;
    trial->stop.bytes = bytes;
    trial->stop.time_us = step->time_us;
}

/* PyTorch does not flush its cache for a library. */
void runner_see_outside(struct runner *runner, const struct step *step) {
    uint64_t growth = bytes_less(step->libraries, runner->libraries);
    runner->libraries = step->libraries;
    if (!runner->trial->fits || (!growth && step->kind != STEP_OUTSIDE))
        return;
    if (growth && total(runner, step) > runner->cache->capacity) {
        stop(runner, step, growth, total(runner, step) - runner->cache->capacity);
        runner->trial->stop.early = runner->trial->stop.outside = true;
    } else {
        note_total(runner, step);
    }
}

struct span *runner_take(struct runner *runner, const struct step *step,
                         struct cache_request *request) {
    if (!runner->trial->fits)
        return NULL;
    uint64_t shortfall = 0;
    request->room = runner_room(runner, step);
    struct span *span = cache_take(runner->cache, request, &shortfall);
    note_total(runner, step);
    if (!span) {
        stop(runner, step, request->bytes, shortfall);
        runner->trial->stop.site = step->site;
    } else if (step->is_failure) {
        runner->trial->margin = runner_margin(runner, step);
    }
    return span;
}

struct span *runner_take_workspace(struct runner *runner, const struct step *step,
                                   struct cache_request *request, uint64_t key) {
    GHashTable *refused = runner->refused_workspaces =
        runner->refused_workspaces ?: g_hash_table_new(NULL, NULL);
    if (!runner->trial->fits || g_hash_table_contains(refused, GSIZE_TO_POINTER(key)))
        return NULL;
    uint64_t shortfall = 0;
    request->room = runner_room(runner, step);
    struct span *span = cache_take(runner->cache, request, &shortfall);
    note_total(runner, step);
    if (!span)
        runner->trial->workspaces_refused += g_hash_table_add(refused, GSIZE_TO_POINTER(key));
    return span;
}

/* What follows in the trace is what the program did after a refusal, so it is refused here too. */
void runner_try(struct runner *runner, const struct step *step, struct cache_request *request) {
    if (!runner->trial->fits)
        return;
    struct cache *cache = runner->cache;
    uint64_t shortfall = 0, peak = cache->peak;
    request->room = runner_room(runner, step);
    struct span *span = cache_take(cache, request, &shortfall);
    if (!span)
        return;
    runner->trial->doubts |= DOUBT_OTHER_PATH;
    cache_give_back(cache, span);
    cache_flush(cache);
    cache->peak = MAX(peak, cache->reserved);
}

void runner_take_outside(struct runner *runner, const struct step *step,
                         const struct refusal *failure) {
    struct allocator_trial *trial = runner->trial;
    if (!trial->fits)
        return;
    uint64_t needed = total(runner, step) + MIN(failure->bytes, ANY_SIZE);
    if (needed > runner->cache->capacity) {
        stop(runner, step, failure->bytes, needed - runner->cache->capacity);
        trial->stop.outside = true;
        trial->stop.site = failure->site;
    } else {
        trial->margin = runner->cache->capacity - needed;
        trial->peak_total = MAX(trial->peak_total, needed);
    }
}
