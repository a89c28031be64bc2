#include "model/scene_part.h"

static void state_part_free(struct process_state *part) {
    g_ptr_array_unref(part->devices);
    g_free(part);
}

static struct process_state *state_part_new(const struct run *run,
                                            const struct process_state *whole) {
    struct process_state *part = g_new(struct process_state, 1);
    *part = *whole;
    part->devices = g_ptr_array_new();
    for (guint i = 0; i < whole->devices->len; i++) {
        struct holdings *device = whole->devices->pdata[i];
        if (run_shows(run, whole->process, device->where))
            g_ptr_array_add(part->devices, device);
    }
    return part;
}

struct scene *scene_part_new(struct scene *whole) {
    struct scene *part = g_new(struct scene, 1);
    *part = *whole;
    part->whole = whole;
    whole->run = part->run->whole;
    part->states = g_ptr_array_new_with_free_func((GDestroyNotify)state_part_free);
    for (guint i = 0; i < whole->states->len; i++) {
        const struct process_state *state = whole->states->pdata[i];
        if (!g_ptr_array_find(part->run->processes, state->process, NULL))
            continue;
        struct process_state *shown = state_part_new(part->run, state);
        g_ptr_array_add(part->states, shown);
        if (state == whole->lead_state)
            part->lead_state = shown;
    }
    if (!part->lead_state) { /* the moment comes before the chosen device's first use */
        part->lead_state = part->states->pdata[0];
        whole->lead_state = scene_state(whole, part->lead_state->process);
    }
    return part;
}

struct scene *scene_part_free(struct scene *part) {
    struct scene *whole = part->whole;
    g_ptr_array_unref(part->states);
    g_free(part);
    return whole;
}
