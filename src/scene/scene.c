#include "scene/scene.h"

#include "base/numbers.h"
#include "base/parallel.h"

#include <signal.h>

/* A moment as one process sees it: several records can share a microsecond. */
struct anchor {
    const struct process *process;
    size_t offset;
    uint64_t wall_us;
};

/* Pinned memory counts only in a run that put nothing on a device. */
static bool outranks(int where, uint64_t bytes, int best_where, uint64_t best_bytes) {
    if (bytes == 0 || best_bytes == 0 || (where == ON_HOST) == (best_where == ON_HOST))
        return bytes > best_bytes;
    return best_where == ON_HOST;
}

static struct anchor find_peak(const struct run *run, const struct scene *end) {
    struct anchor peak = {.wall_us = run_end_us(run)};
    uint64_t most = 0;
    int most_where = ON_HOST;
    FOR_EACH(const struct process, process, run->processes) {
        struct memory *memory = end ? scene_state(end, process)->memory
                                    : memory_replay(process, SIZE_MAX, process->last_us);
        for (int where = ON_HOST; where < TRACE_MAX_DEVICES; where++) {
            const struct usage *usage = memory_usage_if_any(memory, where);
            const struct timeline *in_use = usage ? usage_in_use(usage) : NULL;
            if (!in_use || !run_shows(run, process, where) ||
                !outranks(where, in_use->peak, most_where, most))
                continue;
            most = in_use->peak;
            most_where = where;
            peak = (struct anchor){process, in_use->peak_offset,
                                   process_wall_us(process, in_use->peak_us)};
        }
        if (!end)
            memory_free(memory);
    }
    return peak;
}

static uint64_t sticky_wall_us(const struct process *process) {
    return process_wall_us(process, process->sticky.time_us);
}

static const struct process *first_broken(const struct run *run) {
    const struct process *first = NULL;
    FOR_EACH(const struct process, process, run->processes)
        if (process->sticky.status && (!first || sticky_wall_us(process) < sticky_wall_us(first)))
            first = process;
    return first;
}

/* The kernel's counter does not say whom it killed, so it has to be the only candidate. */
static const struct process *find_killed(const struct run *run) {
    const struct process *killed = NULL;
    guint candidates = 0;
    FOR_EACH(const struct process, process, run->processes) {
        const struct trace_header *header = &process->header;
        if (!process_oom_kills(process) || process->running)
            continue;
        if (header->ending == ENDING_KILLED && header->exit_status == SIGKILL)
            return process;
        if (header->ending == ENDING_NONE && candidates++ == 0)
            killed = process;
    }
    return candidates == 1 ? killed : NULL;
}

static bool any_crashed(const struct run *run) {
    FOR_EACH(const struct process, process, run->processes)
        if (process->header.ending == ENDING_KILLED &&
            !signal_asks_to_stop((int)process->header.exit_status))
            return true;
    return false;
}

static const struct process *killed_in(const struct run *run) {
    const struct process *killed = find_killed(run->whole ?: run);
    return g_ptr_array_find(run->processes, killed, NULL) ? killed : NULL;
}

/* A failure that the program survived is not why it then broke or was killed. One that it ignored
 * may well be: a kernel that is given a null pointer faults. */
static enum moment_kind default_kind(const struct run *run, const struct refusal *failure) {
    const struct process *broken = first_broken(run);
    if (broken && (!failure || failure->survived ||
                   (failure->process == broken && failure->outcome == REFUSAL_RAISED) ||
                   sticky_wall_us(broken) < process_wall_us(failure->process, failure->time_us)))
        return AT_ERROR;
    if (!failure || (failure->survived && (killed_in(run) || any_crashed(run))))
        return AT_END;
    return AT_FAILURE;
}

enum moment_kind scene_kind_for(const struct run *run, enum moment_kind asked,
                                const struct refusal *failure) {
    if (asked == AT_DEFAULT)
        return default_kind(run, failure);
    bool never_came =
        (asked == AT_FAILURE && !failure) || (asked == AT_ERROR && !first_broken(run));
    return never_came ? AT_END : asked;
}

bool scene_is_default(const struct scene *scene) {
    return scene->failure == run_main_failure(scene->run) &&
           scene->kind == default_kind(scene->run, scene->failure);
}

bool scene_is_partial(const struct scene *scene) {
    FOR_EACH(const struct process, process, scene->run->processes)
        if (process_is_partial(process))
            return true;
    return false;
}

static struct anchor find_anchor(const struct scene *scene, struct moment moment) {
    const struct refusal *failure = scene->failure;
    if (scene->kind == AT_FAILURE)
        return (struct anchor){failure->process, failure->offset,
                               process_wall_us(failure->process, failure->time_us)};
    if (scene->kind == AT_ERROR)
        return (struct anchor){scene->broken, scene->broken->sticky.offset,
                               sticky_wall_us(scene->broken)};
    if (scene->kind == AT_PEAK)
        return find_peak(scene->run, scene->end);
    struct anchor anchor = {.wall_us = run_end_us(scene->run)};
    if (scene->kind == AT_TIME)
        anchor.wall_us = MIN(anchor.wall_us, scene->run->start_us + moment.time_us);
    return anchor;
}

static void read_one(size_t index, void *all) { reading_perform((struct reading *)all + index); }

static struct reading *read_all(const struct scene *scene, const GPtrArray *processes,
                                struct anchor anchor, struct rider rider) {
    struct reading *readings = g_new(struct reading, processes->len);
    for (guint i = 0; i < processes->len; i++) {
        const struct process *process = processes->pdata[i];
        uint64_t end_us =
            MIN(bytes_less(anchor.wall_us, process_wall_us(process, 0)), process->last_us);
        bool has_failed = scene->kind == AT_FAILURE && scene->failure->process == process;
        readings[i] =
            (struct reading){.process = process,
                             .last_offset = anchor.process == process ? anchor.offset : SIZE_MAX,
                             .end_us = end_us,
                             .naming = has_failed ? scene->failure->naming : NULL,
                             .rider = has_failed ? rider : (struct rider){0}};
    }
    parallel_for(processes->len, read_one, readings);
    return readings;
}

static struct process_state *state_new(const struct reading *reading) {
    const struct process *process = reading->process;
    struct process_state *state = g_new(struct process_state, 1);
    state->process = process;
    state->memory = reading->memory;
    state->identifier = identifier_new(state->memory, reading->naming, reading->names);
    state->pinned = inventory_new(state->memory, state->identifier, ON_HOST);
    state->devices = g_ptr_array_new_with_free_func((GDestroyNotify)inventory_free);
    for (int ordinal = TRACE_NO_DEVICE; ordinal < TRACE_MAX_DEVICES; ordinal++)
        if (memory_usage_if_any(state->memory, ordinal))
            g_ptr_array_add(state->devices,
                            inventory_new(state->memory, state->identifier, ordinal));
    return state;
}

static void state_free(struct process_state *state) {
    g_ptr_array_unref(state->devices);
    inventory_free(state->pinned);
    identifier_free(state->identifier);
    memory_free(state->memory);
    g_free(state);
}

const struct process_state *scene_state(const struct scene *scene, const struct process *process) {
    guint index = 0;
    g_ptr_array_find(scene->run->processes, process, &index);
    return scene->states->pdata[index];
}

const struct process_state *scene_history_of(const struct scene *scene,
                                             const struct process_state *state) {
    return scene->end ? scene_state(scene->end, state->process) : state;
}

const struct inventory *state_device(const struct process_state *state, int ordinal) {
    FOR_EACH(const struct inventory, device, state->devices)
        if (device->where == ordinal)
            return device;
    return NULL;
}

static void lead_with_fullest(struct scene *scene, const struct process_state *state,
                              const struct inventory *inventory) {
    if (!run_shows(scene->run, state->process, inventory->where))
        return;
    if (!scene->lead || outranks(inventory->where, usage_in_use(inventory->usage)->peak,
                                 scene->lead->where, usage_in_use(scene->lead->usage)->peak)) {
        scene->lead_state = state;
        scene->lead = inventory;
    }
}

static void consider_for_lead(struct scene *scene, const struct process_state *state) {
    if (scene->kind != AT_FAILURE) {
        const struct process *subject = scene->kind == AT_ERROR ? scene->broken : scene->killed;
        if (subject && subject != state->process)
            return;
        FOR_EACH(const struct inventory, device, state->devices)
            lead_with_fullest(scene, state, device);
        lead_with_fullest(scene, state, state->pinned);
    } else if (state->process == scene->failure->process) {
        scene->lead_state = state;
        scene->lead = scene->failure->memory == MEMORY_PINNED
                          ? state->pinned
                          : state_device(state, scene->failure->origin.device);
    }
}

static void state_part_free(struct process_state *part) {
    g_ptr_array_unref(part->devices);
    g_free(part);
}

static struct process_state *state_part_new(const struct run *run,
                                            const struct process_state *whole) {
    struct process_state *part = g_new(struct process_state, 1);
    *part = *whole;
    part->devices = g_ptr_array_new();
    FOR_EACH(struct inventory, device, whole->devices)
        if (run_shows(run, whole->process, device->where))
            g_ptr_array_add(part->devices, device);
    return part;
}

/* Before the chosen device's first use, a scene leads as that of a run with no device does. */
static void lead_with_pinned(struct scene *whole, const struct run *part) {
    const struct process *subject = whole->kind == AT_ERROR ? whole->broken : whole->killed;
    whole->lead_state = scene_state(whole, subject ?: part->processes->pdata[0]);
    whole->lead = whole->lead_state->pinned;
}

/* The part that a filter lets pass. `whole` has a state for every process, though its run is a
 * part. */
static struct scene *scene_part_new(struct scene *whole) {
    const struct run *run = whole->run;
    whole->run = run->whole;
    if (!whole->lead_state)
        lead_with_pinned(whole, run);
    struct scene *part = g_new(struct scene, 1);
    *part = *whole;
    part->run = run;
    part->whole = whole;
    part->states = g_ptr_array_new_with_free_func((GDestroyNotify)state_part_free);
    FOR_EACH(const struct process_state, state, whole->states) {
        if (!g_ptr_array_find(part->run->processes, state->process, NULL))
            continue;
        struct process_state *shown = state_part_new(part->run, state);
        g_ptr_array_add(part->states, shown);
        if (state == whole->lead_state)
            part->lead_state = shown;
    }
    return part;
}

static struct scene *build(const struct run *run, struct moment moment,
                           const struct refusal *failure, struct rider rider,
                           const struct scene *end) {
    struct scene *scene = g_new0(struct scene, 1);
    scene->end = end;
    scene->run = scene->shown = run;
    scene->failure = failure;
    scene->broken = first_broken(run);
    const struct run *whole = run->whole ?: run;
    scene->killed = killed_in(run);
    scene->kind = scene_kind_for(run, moment.kind, failure);
    struct anchor anchor = find_anchor(scene, moment);
    scene->time_us = anchor.wall_us - run->start_us;
    scene->states = g_ptr_array_new_with_free_func((GDestroyNotify)state_free);
    g_autofree struct reading *readings = read_all(scene, whole->processes, anchor, rider);
    for (guint i = 0; i < whole->processes->len; i++) {
        struct process_state *state = state_new(&readings[i]);
        g_ptr_array_add(scene->states, state);
        consider_for_lead(scene, state);
    }
    return run->whole ? scene_part_new(scene) : scene;
}

struct scene *scene_new_with(const struct run *run, struct moment moment,
                             const struct refusal *failure, struct rider rider) {
    return build(run, moment, failure, rider, NULL);
}

struct scene *scene_new_at_peak(const struct scene *end) {
    return build(end->run, (struct moment){AT_PEAK, 0}, end->failure, (struct rider){0}, end);
}

struct scene *scene_new(const struct run *run, struct moment moment,
                        const struct refusal *failure) {
    return scene_new_with(run, moment, failure, (struct rider){0});
}

struct scene *scene_new_default(const struct run *run) {
    return scene_new(run, (struct moment){AT_DEFAULT, 0}, run_main_failure(run));
}

void scene_free(struct scene *scene) {
    while (scene) {
        struct scene *whole = scene->whole;
        g_ptr_array_unref(scene->states);
        g_free(scene);
        scene = whole;
    }
}

uint64_t scene_time_us(const struct scene *scene, const struct process *process, uint64_t time_us) {
    return process_wall_us(process, time_us) - scene->run->start_us;
}
