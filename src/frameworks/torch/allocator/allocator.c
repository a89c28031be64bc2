/* One pass over the trace, which drives the trials, and beside them a control that has the recorded
 * settings and is compared with what really happened. */
#include "frameworks/torch/allocator/allocator.h"

#include "base/address_map.h"
#include "frameworks/torch/allocator/holes.h"
#include "frameworks/torch/allocator/runner.h"
#include "frameworks/torch/allocator/verdict.h"
#include "frameworks/torch/allocator/workspaces.h"

struct live_block {
    struct extent extent;
    uint64_t wanted, leeway; /* the request may have been smaller by the leeway */
    struct live_block *next_spare;
    struct span *spans[]; /* the control's, then each trial's */
};

struct replay {
    const struct allocator_case *setup;
    struct feed feed;
    struct runner *runners; /* the control comes first */
    size_t count;
    struct address_map blocks;
    struct live_block *spare;
    uint64_t wanted, leeway, most_leeway;
    struct allocator_match match;
};

static struct cache *control(const struct replay *replay) { return replay->runners[0].cache; }

/* The most by which a block exceeds its request: rounding, and a rest too small to cut off. */
static uint64_t size_leeway(const struct cache *cache, const struct span *block) {
    uint64_t step = cache_rounding_step(cache, MAX(block->bytes, 2) - 1);
    uint64_t leeway = step > LEAST_BLOCK ? step : 0;
    bool was_cut = block->after && block->after->state == SPAN_IDLE;
    if (was_cut || block->shelf->small || cache->settings.expandable)
        return leeway;
    return leeway + (block->bytes >= cache->settings.max_split
                         ? cache->settings.max_non_split_rounding
                         : SMALL_REQUEST);
}

/* An event gives the block's size. Only a shape gives the request's; without one this returns 0. */
static uint64_t shaped_bytes(const struct replay *replay, const struct step *step) {
    const struct shape *shape = catalog_shape(replay->setup->process->catalog, step->site.shape);
    return shape && shape->bytes <= step->bytes ? shape->bytes : 0;
}

static void free_block(struct replay *replay, uint64_t address) {
    struct live_block *block = address_map_take(&replay->blocks, address);
    if (!block)
        return;
    for (size_t i = 0; i < replay->count; i++)
        if (replay->runners[i].trial->fits && block->spans[i])
            cache_give_back(replay->runners[i].cache, block->spans[i]);
    replay->wanted -= block->wanted;
    replay->leeway -= block->leeway;
    block->next_spare = replay->spare;
    replay->spare = block;
}

static struct live_block *block_new(struct replay *replay) {
    struct live_block *block = replay->spare;
    if (!block)
        return g_malloc(sizeof *block + replay->count * sizeof(struct span *));
    replay->spare = block->next_spare;
    return block;
}

static void discard_blocks(struct replay *replay) {
    address_map_clear_with_values(&replay->blocks);
    while (replay->spare)
        g_free(block_new(replay));
}

static void keep_stream(struct replay *replay, const struct shelf *like, bool kept) {
    for (size_t i = 0; i < replay->count; i++) {
        const struct runner *runner = &replay->runners[i];
        struct shelf *shelf = g_hash_table_lookup(runner->cache->shelves_by_stream[like->small],
                                                  GSIZE_TO_POINTER(like->stream));
        if (!shelf)
            continue;
        shelf->survives_flush = kept;
        if (kept && runner->cache->retries) /* it may have released what it could not have */
            runner->trial->error_above += shelf->peak - shelf->reserved;
    }
}

/* A graph is captured on a stream of its own. If a flush left all of a side stream's idle memory
 * alone, that memory is a private pool's, until the stream does give some back. */
static void find_private_streams(struct replay *replay, const struct step *step) {
    const struct cache *cache = control(replay);
    uint64_t error =
        MAX(cache->reserved, step->reserved_before) - MIN(cache->reserved, step->reserved_before);
    FOR_EACH(const struct shelf, shelf, cache->shelves) {
        if (g_hash_table_contains(replay->feed.released_lanes[shelf->small],
                                  GSIZE_TO_POINTER(shelf->stream))) {
            if (shelf->survives_flush)
                keep_stream(replay, shelf, false);
        } else if (cache_releasable(cache, shelf) > error &&
                   step->time_us >= replay->setup->process->dropped_until_us) {
            replay->match.doubts |= DOUBT_PRIVATE_POOL;
            if (shelf->stream)
                keep_stream(replay, shelf, true);
        }
    }
}

/* A release that the allocator had no reason for was the program's own empty_cache(). */
static void see_releases(struct replay *replay, const struct step *step,
                         const struct cache_request *request) {
    bool is_own = step->released && !(request && cache_would_trim(control(replay), request));
    if (is_own || step->kind == STEP_REFUSED ||
        (step->retried && request && !replay->setup->settings.max_split))
        find_private_streams(replay, step);
    for (size_t i = 0; is_own && i < replay->count; i++)
        if (replay->runners[i].trial->fits)
            cache_flush(replay->runners[i].cache);
}

static void compare(struct replay *replay, const struct step *step, bool same_outcome) {
    struct allocator_match *match = &replay->match;
    uint64_t reserved = control(replay)->reserved;
    match->requests++;
    match->matched += same_outcome && reserved == step->reserved;
    match->most_under = MAX(match->most_under, bytes_less(step->reserved, reserved));
    match->most_over = MAX(match->most_over, bytes_less(reserved, step->reserved));
}

/* The control goes on whatever happens, since what was granted was granted. */
static struct span *grant_to_control(struct replay *replay, const struct step *step,
                                     struct cache_request *request) {
    struct cache *cache = control(replay);
    uint64_t shortfall = 0, cap = cache->cap;
    request->room = MAX(runner_room(&replay->runners[0], step), step->reserved);
    if ((replay->feed.spilled || replay->setup->others) && !step->retried)
        request->room = UINT64_MAX;
    struct span *span = cache_take(cache, request, &shortfall);
    bool fitted = span;
    if (!fitted) {
        request->room = cache->cap = UINT64_MAX;
        span = cache_take(cache, request, &shortfall);
        cache->cap = cap;
    }
    compare(replay, step, fitted);
    return span;
}

static void see_grant(struct replay *replay, const struct step *step, struct cache_request *request,
                      bool has_shape) {
    struct live_block *block = block_new(replay);
    block->extent = (struct extent){step->address, step->bytes};
    const struct allocator_case *setup = replay->setup;
    uint64_t workspace =
        setup->spares_workspaces ? workspace_key(setup->process->catalog, step) : 0;
    block->wanted = workspace ? 0 : request->bytes;
    block->leeway = 0;
    block->spans[0] = grant_to_control(replay, step, request);
    for (size_t i = 1; i < replay->count; i++)
        block->spans[i] = workspace
                              ? runner_take_workspace(&replay->runners[i], step, request, workspace)
                              : runner_take(&replay->runners[i], step, request);
    if (!has_shape && !workspace)
        block->leeway = size_leeway(control(replay), block->spans[0]);
    replay->wanted += block->wanted;
    replay->leeway += block->leeway;
    replay->most_leeway = MAX(replay->most_leeway, replay->leeway);
    address_map_set(&replay->blocks, step->address, block);
    if (replay->wanted > replay->match.fullest_bytes) {
        replay->match.fullest_bytes = replay->wanted;
        replay->match.fullest_offset = step->offset;
        replay->match.fullest_us = step->time_us;
    }
}

/* From the recorded layout, so that these hold however far the model has strayed. */
static void measure_failure(struct replay *replay, const struct step *step) {
    g_autoptr(GArray) extents = g_array_new(false, false, sizeof(struct extent));
    const struct live_block *block = NULL;
    for (size_t at = 0; (block = address_map_next(&replay->blocks, &at));)
        g_array_append_vals(extents, &block->extent, 1);
    struct holes holes = holes_for(replay->feed.memory, extents, step->lane, step->bytes,
                                   replay->setup->settings.max_split);
    const struct cache *cache = control(replay);
    uint64_t segment = cache_segment_bytes(cache, step->bytes);
    uint64_t growth = cache->settings.expandable
                          ? round_up(bytes_less(step->bytes, holes.tail),
                                     cache_page_bytes(cache, step->bytes <= SMALL_REQUEST))
                          : segment;
    replay->match.largest_hole = holes.largest;
    if (!allocator_account_at(replay->setup->failure, replay->setup->device))
        replay->match.maybe_private = holes.maybe_private;
    replay->match.shortfall =
        MAX(bytes_less(step->reserved + growth, runner_room(&replay->runners[0], step)),
            bytes_less(step->custom + step->reserved + segment, cache->cap));
}

static void see_refusal(struct replay *replay, const struct step *step,
                        struct cache_request *request) {
    struct allocator_match *match = &replay->match;
    for (size_t i = 1; i < replay->count; i++)
        if (step->is_failure)
            runner_take(&replay->runners[i], step, request);
        else
            runner_try(&replay->runners[i], step, request);

    uint64_t shortfall = 0;
    request->room = runner_room(&replay->runners[0], step);
    struct span *span = cache_take(control(replay), request, &shortfall);
    if (step->is_failure)
        measure_failure(replay, step);
    if (span) { /* the model is wrong by at least all the room that it sees */
        uint64_t error = runner_margin(&replay->runners[0], step) + MAX(match->shortfall, 1);
        match->most_under = MAX(match->most_under, error);
        cache_give_back(control(replay), span);
        cache_flush(control(replay));
    }
    compare(replay, step, !span);
    if (step->is_failure && match->matched == match->requests)
        match->shortfall = shortfall;
}

static void see_outside_failure(struct replay *replay, const struct step *step) {
    const struct refusal *failure = replay->setup->failure;
    if (!failure_is_replayable(replay->setup))
        return;
    for (size_t i = 1; i < replay->count; i++)
        runner_take_outside(&replay->runners[i], step, failure);
    uint64_t needed = step->libraries + step->others + MIN(failure->bytes, ANY_SIZE);
    replay->match.shortfall = bytes_less(needed + step->reserved, control(replay)->capacity);
    replay->match.least_card =
        MAX(replay->match.least_card, needed + bytes_less(replay->wanted, replay->leeway));
}

static void see_step(struct replay *replay, const struct step *step) {
    bool is_request = step->kind == STEP_GRANTED || step->kind == STEP_REFUSED;
    uint64_t shaped = is_request ? shaped_bytes(replay, step) : 0;
    struct cache_request request = {.bytes = shaped ?: step->bytes,
                                    .stream = step->lane,
                                    .is_private = step->is_private,
                                    .address = step->grew ? step->address : 0};
    if (step->kind != STEP_FREED && step->custom != control(replay)->custom)
        for (size_t i = 0; i < replay->count; i++)
            replay->runners[i].cache->custom = step->custom;
    if (step->released || step->retried || step->kind == STEP_REFUSED)
        see_releases(replay, step, is_request ? &request : NULL);
    if (step->kind == STEP_FREED) {
        free_block(replay, step->address);
        return;
    }
    for (size_t i = 1; i < replay->count; i++)
        runner_see_outside(&replay->runners[i], step);
    if (step->kind == STEP_GRANTED) {
        free_block(replay, step->address); /* only a damaged trace has it in use */
        see_grant(replay, step, &request, shaped);
    } else if (step->kind == STEP_REFUSED) {
        see_refusal(replay, step, &request);
    } else if (step->is_failure) {
        see_outside_failure(replay, step);
    }

    struct allocator_match *match = &replay->match;
    uint64_t outside = step->libraries + step->others;
    uint64_t tensors = bytes_less(replay->wanted, replay->leeway);
    match->peak_reserved = MAX(match->peak_reserved, step->reserved + step->custom);
    match->peak_total = MAX(match->peak_total, step->reserved + outside);
    match->least_card =
        MAX(match->least_card, tensors + outside + (step->is_failure ? request.bytes : 0));
}

struct allocator_match allocator_replay(const struct allocator_case *setup,
                                        struct allocator_trial *trials, size_t count) {
    struct allocator_trial recorded = allocator_trial_of(setup);
    struct replay replay = {.setup = setup,
                            .runners = g_new(struct runner, count + 1),
                            .count = count + 1,
                            .blocks = address_map_new()};
    for (size_t i = 0; i <= count; i++)
        replay.runners[i] = runner_start(i ? &trials[i - 1] : &recorded, setup->ties);

    feed_open(&replay.feed, setup->process, setup->device, setup->failure);
    replay.feed.fixed_others = setup->others;
    for (struct step step; feed_next(&replay.feed, &step);)
        see_step(&replay, &step);

    verdict_on_match(setup, &replay.feed, &replay.match);
    for (size_t i = 0; i <= count; i++)
        runner_finish(&replay.runners[i], setup->failure);
    for (size_t i = 0; i < count; i++)
        verdict_on_trial(setup, &replay.match, replay.most_leeway, &trials[i]);
    feed_close(&replay.feed);
    discard_blocks(&replay);
    g_free(replay.runners);
    return replay.match;
}
