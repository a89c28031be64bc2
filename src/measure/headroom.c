#include "measure/headroom.h"

#include "base/numbers.h"

#include "measure/full_pool.h"
#include "scene/cards.h"

static uint64_t known(uint64_t bytes) { return bytes == UNKNOWN_BYTES ? 0 : bytes; }

static bool ended_before(const struct process *process, const struct process *other) {
    uint64_t end_us = MAX(process->last_us, process->header.ended_us);
    return !process->running &&
           process_wall_us(process, end_us) < process_wall_us(other, other->first_us);
}

static uint64_t most_taken_by(const struct inventory *device) {
    return MAX(device->usage->held.peak, usage_footprint(device->usage)) + known(device->contexts);
}

/* Idle memory whose place is not known is taken to be in one piece. */
static uint64_t usable_idle(const struct inventory *device) {
    return device->ledger.releasable + device->layout.unplaced_idle;
}

/* Free memory is sampled once a second, which can miss all that a sibling took. */
static void leave_room_for_sharers(struct headroom *headroom, const GPtrArray *cards,
                                   const struct inventory *then) {
    uint64_t taken =
        bytes_less(usage_footprint(then->usage), usable_idle(then)) + known(then->contexts);
    for (guint i = 0; then->card->uuid && i < cards->len; i++) {
        const GArray *users = cards->pdata[i];
        FOR_EACH(const struct card_user, user, users) {
            if (user->device->card->uuid != then->card->uuid ||
                user->process == headroom->process ||
                ended_before(user->process, headroom->process) ||
                ended_before(headroom->process, user->process))
                continue;
            headroom->sharers++;
            taken += most_taken_by(user->device);
        }
    }
    if (headroom->sharers && headroom->bytes != UNKNOWN_BYTES)
        headroom->bytes = MIN(headroom->bytes, bytes_less(headroom->capacity, taken));
}

static uint64_t cap_of(const struct process *process, const struct inventory *device) {
    const struct framework *framework = device->framework;
    return device->has_pool && device->where >= 0 && framework->cap
               ? framework->cap(process, device->where)
               : 0;
}

/* Keeps the figures of this moment if it is the tightest so far. */
static void measure(struct headroom *least, const struct memory *memory, uint64_t time_us,
                    const GPtrArray *cards) {
    struct inventory *then = inventory_new(memory, NULL, least->ordinal);
    const struct ledger *ledger = &then->ledger;
    struct headroom now = *least;
    now.time_us = time_us;
    now.stranded = bytes_less(ledger->stranded, then->layout.unplaced_idle);
    now.overcommitted = ledger->overcommitted;
    now.sharers = 0;
    now.bytes = known(now.overcommitted)        ? 0
                : ledger->free == UNKNOWN_BYTES ? UNKNOWN_BYTES
                                                : ledger->free + usable_idle(then);
    leave_room_for_sharers(&now, cards, then);
    const struct pool_total *capped = inventory_framework_pool(then);
    uint64_t counted =
        then->asleep_reserved + (capped ? capped->in_use + bytes_less(capped->layout->stranded,
                                                                      capped->layout->unplaced_idle)
                                        : 0);
    if (now.cap && now.bytes != UNKNOWN_BYTES)
        now.bytes = MIN(now.bytes, bytes_less(now.cap, counted));
    if (least->bytes == UNKNOWN_BYTES || now.bytes < least->bytes ||
        known(now.overcommitted) > known(least->overcommitted))
        *least = now;
    if (memory->last_offset == usage_in_use(then->usage)->peak_offset)
        least->at_peak = now.bytes;
    inventory_free(then);
}

/* The card can be tightest at three moments: at the peak of the tensors; when most is held; and at
 * the tensors' next return to their peak, beside what a library has taken meanwhile. */
struct watch {
    struct headroom headroom;
    const struct usage *at_end, *now;
    bool is_done;
};

static bool is_due(struct watch *watch, size_t offset) {
    const struct timeline *in_use = usage_in_use(watch->at_end);
    size_t most_held = watch->at_end->held.peak_offset;
    if (watch->is_done)
        return false;
    watch->is_done = offset >= MAX(most_held, in_use->peak_offset) &&
                     (!watch->headroom.has_pool || watch->now->in_pools.now == in_use->peak);
    return watch->is_done || offset == in_use->peak_offset || offset == most_held;
}

/* One replay serves all the devices. */
static void measure_process(GArray *all, const struct process_state *state,
                            const GPtrArray *cards) {
    struct memory *memory = memory_new(state->process, 0, 0);
    struct watch *watches = g_new0(struct watch, state->devices->len);
    guint count = 0;
    FOR_EACH(const struct inventory, device, state->devices) {
        const struct timeline *in_use = usage_in_use(device->usage);
        if (in_use->peak_offset)
            watches[count++] = (struct watch){.headroom = {.process = state->process,
                                                           .ordinal = device->where,
                                                           .capacity = device->card->capacity,
                                                           .cap = cap_of(state->process, device),
                                                           .peak = in_use->peak,
                                                           .peak_us = in_use->peak_us,
                                                           .has_pool = device->has_pool,
                                                           .framework = device->framework,
                                                           .wording = device->wording,
                                                           .bytes = UNKNOWN_BYTES},
                                              .at_end = device->usage,
                                              .now = memory_usage(memory, device->where)};
    }
    struct records records = records_of(state->process);
    struct trace_record record;
    for (guint left = count; left && records_next(&records, &record);) {
        memory_apply(memory, &record);
        for (guint i = 0; i < count; i++)
            if (is_due(&watches[i], record.offset)) {
                measure(&watches[i].headroom, memory, record.time_us, cards);
                left -= watches[i].is_done;
            }
    }
    for (guint i = 0; i < count; i++)
        g_array_append_val(all, watches[i].headroom);
    g_free(watches);
    memory_free(memory);
}

static int least_first(const void *left, const void *right) {
    const struct headroom *a = left, *b = right;
    return ascending(a->bytes, b->bytes) ?: a->ordinal - b->ordinal;
}

GArray *headroom_of(const struct scene *scene) {
    if (scene->kind != AT_END || scene->run->failures->len || scene->broken || scene->killed ||
        scene_is_partial(scene) || full_pool_in(scene).process)
        return NULL;
    g_autoptr(GPtrArray) cards = cards_of(scene->whole ?: scene);
    GArray *all = g_array_new(false, false, sizeof(struct headroom));
    for (guint i = 0; i < scene->states->len; i++)
        measure_process(all, scene->states->pdata[i], cards);
    g_array_sort(all, least_first);
    return all;
}
