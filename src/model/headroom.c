#include "model/headroom.h"

#include "model/cards.h"

static uint64_t minus(uint64_t a, uint64_t b) { return a > b ? a - b : 0; }

static uint64_t known(uint64_t bytes) { return bytes == UNKNOWN_BYTES ? 0 : bytes; }

static bool ended_before(const struct process *process, const struct process *other) {
    uint64_t end_us = MAX(process->last_us, process->start.header.ended_us);
    return !process->running &&
           process_wall_us(process, end_us) < process_wall_us(other, other->first_us);
}

static uint64_t most_taken_by(const struct holdings *device) {
    return MAX(device->usage->held.peak, usage_footprint(device->usage)) + known(device->contexts);
}

/* Free memory is sampled once a second, which can miss all that a sibling took. */
static void leave_room_for_sharers(struct headroom *headroom, const GPtrArray *cards,
                                   const struct holdings *then) {
    uint64_t taken =
        minus(usage_footprint(then->usage), then->ledger.releasable) + known(then->contexts);
    for (guint i = 0; then->card->uuid && i < cards->len; i++) {
        const GArray *users = cards->pdata[i];
        for (guint j = 0; j < users->len; j++) {
            const struct card_user *user = &g_array_index(users, struct card_user, j);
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
        headroom->bytes = MIN(headroom->bytes, minus(headroom->capacity, taken));
}

static struct headroom measure(const struct memory *memory, struct identifier *identifier,
                               const struct holdings *at_end, const GPtrArray *cards) {
    struct holdings *then = holdings_new(memory, identifier, at_end->where, false);
    const struct timeline *in_use = usage_in_use(at_end->usage);
    const struct ledger *ledger = &then->ledger;
    struct headroom headroom = {
        .process = memory->process,
        .ordinal = at_end->where,
        .capacity = then->card->capacity,
        .peak = in_use->peak,
        .peak_us = in_use->peak_us,
        .has_pool = at_end->has_pool,
        .bytes = ledger->free == UNKNOWN_BYTES ? UNKNOWN_BYTES : ledger->free + ledger->releasable,
        .stranded = ledger->stranded,
        .overcommitted = ledger->overcommitted};
    leave_room_for_sharers(&headroom, cards, then);
    holdings_free(then);
    return headroom;
}

static size_t peak_offset(const struct holdings *device) {
    return usage_in_use(device->usage)->peak_offset;
}

static int earliest_peak_first(const void *left, const void *right) {
    size_t a = peak_offset(*(struct holdings *const *)left);
    size_t b = peak_offset(*(struct holdings *const *)right);
    return (a > b) - (a < b);
}

/* One replay stops at each device's peak in turn. */
static void measure_process(GArray *all, const struct process_state *state,
                            const GPtrArray *cards) {
    g_autoptr(GPtrArray) devices = g_ptr_array_new();
    for (guint i = 0; i < state->devices->len; i++)
        if (peak_offset(state->devices->pdata[i]))
            g_ptr_array_add(devices, state->devices->pdata[i]);
    g_ptr_array_sort(devices, earliest_peak_first);

    struct memory *memory = memory_new(state->process, 0, 0);
    struct trace_reader reader = state->process->start;
    struct trace_record record;
    for (guint i = 0; i < devices->len; i++) {
        while (memory->last_offset < peak_offset(devices->pdata[i]) &&
               trace_reader_next(&reader, &record))
            memory_apply(memory, &record);
        struct headroom headroom = measure(memory, state->identifier, devices->pdata[i], cards);
        g_array_append_val(all, headroom);
    }
    memory_free(memory);
}

static int least_first(const void *left, const void *right) {
    const struct headroom *a = left, *b = right;
    return (a->bytes > b->bytes) - (a->bytes < b->bytes) ?: a->ordinal - b->ordinal;
}

GArray *headroom_of(const struct scene *scene) {
    if (scene->kind != AT_END || scene->run->failures->len || scene->broken || scene->killed)
        return NULL;
    g_autoptr(GPtrArray) cards = cards_of(scene->whole ?: scene);
    GArray *all = g_array_new(false, false, sizeof(struct headroom));
    for (guint i = 0; i < scene->states->len; i++)
        measure_process(all, scene->states->pdata[i], cards);
    g_array_sort(all, least_first);
    return all;
}
