#include "fit/need.h"

#include "base/numbers.h"
#include "fit/sharing.h"
#include "frameworks/torch/allocator/cache.h"
#include "frameworks/torch/allocator/whatif.h"
#include "words/phrases.h"

static const char *uncertainty_of(const struct whatif *whatif) {
    const struct allocator_trial *trial = &whatif->trial;
    if (whatif->match.peak_total <= trial->capacity) /* it fits with no flush, so with no model */
        return NULL;
    if (trial->fits && trial->doubts & DOUBT_HISTORY)
        return allocator_doubt_text(DOUBT_HISTORY);
    if (trial->certain)
        return NULL;
    return phrase("It depends on how much of its cache PyTorch can give back. %s",
                  allocator_doubt_text(trial->doubts & ~DOUBT_SPILLED) ?: "");
}

static struct need need_of_user(const struct card_user *user, const GArray *users,
                                const struct gpu_model *gpu, const struct refusal *failure) {
    const struct inventory *device = user->device;
    bool failed_here = failure && failure->process == user->process &&
                       failure->memory == MEMORY_DEVICE && failure->origin.device == device->where;
    struct neighbours beside = most_beside(user, users, gpu->context);
    struct allocator_case setup =
        allocator_case_of(user->process, device->where, failed_here ? failure : NULL);
    setup.others = MAX(gpu->context + beside.bytes, 1);
    setup.spares_workspaces = true;
    struct whatif whatif = whatif_ask(setup, NULL, gpu->capacity);
    const struct timeline *in_use = usage_in_use(device->usage);
    uint64_t unflushed = round_up(whatif.match.peak_total, MIB);
    struct need need = {
        .bytes = whatif.smallest_card ?: MAX(unflushed, whatif.match.least_card),
        .fits = !failed_here && (whatif.trial.fits || unflushed <= gpu->capacity),
        .uncertainty = failed_here ? NULL : uncertainty_of(&whatif),
        .lacks_workspaces = whatif.trial.fits && whatif.trial.workspaces_refused,
        .neighbours = beside.count,
        .has_pool = device->has_pool,
        .peak_allocated = device->usage->in_pools.peak,
        .peak_reserved = whatif.match.peak_reserved,
        .pid = user->process->header.pid,
        .rank = intern(process_rank(user->process)),
        .device = device->where,
        .peak = {.offset = whatif.match.fullest_offset ?: in_use->peak_offset,
                 .time_us = whatif.match.fullest_offset ? whatif.match.fullest_us : in_use->peak_us,
                 .context = gpu->context,
                 .other_processes = beside.bytes}};
    if (!need.fits && !failed_here && beside.count &&
        bytes_less(need.bytes, beside.bytes) <= gpu->capacity &&
        most_seen_together(users, gpu->context) <= gpu->capacity)
        need.uncertainty = "Several processes share the card. Each has room alone, but not if they "
                           "all peak together.";
    /* The search allows for the model's error, and must not contradict the verdict. */
    need.bytes = need.fits ? MIN(need.bytes, gpu->capacity) : MAX(need.bytes, gpu->capacity + MIB);
    return need;
}

static void describe_peak(struct need *need, const struct card_user *user) {
    struct peak *peak = &need->peak;
    peak->time_ns = user->process->header.start_monotonic_ns + peak->time_us * 1000;
    if (!peak->offset)
        return;
    struct reading reading = {
        .process = user->process, .last_offset = peak->offset, .end_us = peak->time_us};
    reading_perform(&reading);
    struct identifier *identifier = identifier_new(reading.memory, NULL, reading.names);
    struct inventory *then = inventory_new(reading.memory, identifier, need->device);
    uint64_t sum = peak->context + peak->other_processes;
    FOR_EACH(const struct allocation, allocation, then->live) {
        if (allocation->managed || allocation->outer)
            continue;
        struct identity identity = identify(identifier, allocation);
        if (then->has_pool && !allocation->pool && !identity.operation.direct_role)
            peak->libraries += allocation->bytes;
        else
            peak->roles[identity.role] += allocation->bytes;
        sum += allocation->bytes;
    }
    peak->gaps = bytes_less(need->bytes, sum);
    const struct source_line_total *line = then->lines->len ? (void *)then->lines->data : NULL;
    if (line && (line->place.user || line->place.library)) {
        peak->line = phrase_place(line->place);
        peak->line_bytes = line->bytes;
    }
    inventory_free(then);
    identifier_free(identifier);
    memory_free(reading.memory);
}

struct need need_of(const struct run *run, const struct gpu_model *gpu,
                    const struct refusal *failure) {
    struct scene *scene = scene_new(run, (struct moment){AT_END, 0}, failure);
    g_autoptr(GPtrArray) cards = cards_of(scene);
    struct need most = {0};
    const struct card_user *fullest = NULL;
    const char *uncertainty = NULL;
    FOR_EACH(const GArray, users, cards) {
        /* Beside a process that works, one that has only a context says nothing of the job. */
        bool has_worker = false;
        FOR_EACH(const struct card_user, user, users)
            has_worker |= user->device->usage->held.peak > 0;
        FOR_EACH(const struct card_user, user, users) {
            if (has_worker && !user->device->usage->held.peak)
                continue;
            struct need need = need_of_user(user, users, gpu, failure);
            uncertainty = uncertainty ?: need.uncertainty;
            if (need.bytes > most.bytes) {
                most = need;
                fullest = user;
            }
        }
    }
    if (most.fits)
        most.uncertainty = uncertainty;
    most.cards_used = cards->len;
    FOR_EACH(const struct process_state, state, scene->states)
        most.pinned += state->pinned->usage->held.peak;
    if (fullest)
        describe_peak(&most, fullest);
    scene_free(scene);
    return most;
}

const struct gpu_model *smallest_model_for(const struct need *need, const struct gpu_model *tried) {
    uint64_t processes = need->neighbours + 1;
    for (const struct gpu_model *gpu = gpu_models; gpu < gpu_models + gpu_model_count; gpu++) {
        uint64_t context = tried->is_context_given ? tried->context : gpu->context;
        if (bytes_less(need->bytes, processes * tried->context) + processes * context <=
            gpu->capacity)
            return gpu;
    }
    return NULL;
}

uint64_t most_in_use_by(const struct process *process) {
    struct memory *memory = memory_replay(process, SIZE_MAX, process->last_us);
    uint64_t most = 0;
    for (int device = 0; device < TRACE_MAX_DEVICES; device++) {
        const struct usage *usage = memory_usage_if_any(memory, device);
        most = MAX(most, usage ? usage_in_use(usage)->peak : 0);
    }
    memory_free(memory);
    return most;
}
