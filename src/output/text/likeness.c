#include "output/text/likeness.h"

#include "base/sort.h"
#include "words/phrases.h"

#include <stdlib.h>

enum { FEW_GROUPS = 8, NEGLIGIBLE_BYTES = 1 << 20, MOST_SPANS = 6 };
#define FIRST_TOLERANCE 0.05

/* Ranks are caught at different points of a step, so what is in use just now says little. */
struct portrait {
    const struct process_state *state;
    uint64_t held, peak, pinned;
    uint64_t device_count, order;
};

static uint64_t rank_of(const struct process *process) {
    return strtoull(process_rank(process) ?: "", NULL, 10);
}

static struct portrait portrait_of(const struct scene *scene, const struct process_state *state) {
    const struct process_state *history = scene_history_of(scene, state);
    struct portrait portrait = {state, .pinned = history->pinned->usage->held.peak,
                                .device_count = history->devices->len,
                                .order = rank_of(state->process)};
    FOR_EACH(const struct inventory, device, history->devices) {
        portrait.held += scene->end ? device->usage->held.peak : usage_footprint(device->usage);
        portrait.peak += usage_in_use(device->usage)->peak;
    }
    return portrait;
}

static bool stand_alike(const struct process *a, const struct process *b) {
    bool have_ranks = process_rank(a) && process_rank(b);
    return a->header.ending == b->header.ending && a->header.exit_status == b->header.exit_status &&
           a->running == b->running && process_has_failed(a) == process_has_failed(b) &&
           a->sticky.status == b->sticky.status &&
           (have_ranks || (!process_rank(a) && !process_rank(b) &&
                           g_strcmp0(catalog_fact(a->catalog, "command"),
                                     catalog_fact(b->catalog, "command")) == 0));
}

static bool is_near(uint64_t a, uint64_t b, double tolerance) {
    return is_share(MIN(a, b) + NEGLIGIBLE_BYTES, MAX(a, b), 1 - tolerance);
}

static bool are_alike(const struct portrait *a, const struct portrait *b, double tolerance) {
    return is_near(a->held, b->held, tolerance) && is_near(a->peak, b->peak, tolerance) &&
           is_near(a->pinned, b->pinned, tolerance) && a->device_count == b->device_count &&
           stand_alike(a->state->process, b->state->process);
}

static void group_clear(void *group) { g_ptr_array_unref(((struct group *)group)->states); }

static void join(struct group *group, const struct portrait *portrait) {
    g_ptr_array_add(group->states, (void *)portrait->state);
    group->size++;
    group->least_held = MIN(group->least_held, portrait->held);
    group->most_held = MAX(group->most_held, portrait->held);
    group->least_peak = MIN(group->least_peak, portrait->peak);
    group->most_peak = MAX(group->most_peak, portrait->peak);
}

static GArray *group_within(const GArray *portraits, double tolerance) {
    GArray *groups = g_array_new(false, false, sizeof(struct group));
    g_array_set_clear_func(groups, group_clear);
    g_autoptr(GPtrArray) founders = g_ptr_array_new();
    FOR_EACH(struct portrait, portrait, portraits) {
        guint index = 0;
        while (index < founders->len && !are_alike(founders->pdata[index], portrait, tolerance))
            index++;
        if (index == founders->len) {
            struct group group = {g_ptr_array_new(), .least_held = UINT64_MAX,
                                  .least_peak = UINT64_MAX};
            g_array_append_val(groups, group);
            g_ptr_array_add(founders, portrait);
        }
        join(&g_array_index(groups, struct group, index), portrait);
    }
    return groups;
}

GArray *groups_in(const struct scene *scene) {
    g_autoptr(GArray) portraits = g_array_new(false, false, sizeof(struct portrait));
    FOR_EACH(const struct process_state, state, scene->states)
        if (state != scene->lead_state)
            g_array_append_vals(portraits, (struct portrait[]){portrait_of(scene, state)}, 1);
    SORT_BY(struct portrait, order, ascending, portraits);
    g_array_prepend_vals(portraits, (struct portrait[]){portrait_of(scene, scene->lead_state)}, 1);
    GArray *groups = group_within(portraits, FIRST_TOLERANCE);
    for (int factor = 2; groups->len > FEW_GROUPS && factor * FIRST_TOLERANCE < 0.5; factor *= 2) {
        g_array_unref(groups);
        groups = group_within(portraits, factor * FIRST_TOLERANCE);
    }
    SORT_BY(struct group, size, descending, groups);
    return groups;
}

static int by_number(const void *left, const void *right) {
    return ascending(*(const uint64_t *)left, *(const uint64_t *)right);
}

const char *phrase_members(const struct group *group) {
    const struct process *first = ((const struct process_state *)group->states->pdata[0])->process;
    if (group->size == 1)
        return phrase_process(first);
    g_autoptr(GArray) all = g_array_new(false, false, sizeof(uint64_t));
    FOR_EACH(const struct process_state, state, group->states) {
        uint64_t number =
            process_rank(first) ? rank_of(state->process) : state->process->header.pid;
        g_array_append_val(all, number);
    }
    g_array_sort(all, by_number);
    const uint64_t *numbers = (const uint64_t *)all->data;
    g_autoptr(GString) text = g_string_new(NULL);
    guint next = 0;
    for (guint spans = 0; next < all->len && spans < MOST_SPANS; spans++) {
        uint64_t from = numbers[next];
        for (next++; next < all->len && numbers[next] <= numbers[next - 1] + 1;)
            next++;
        g_string_append_printf(text, "%s%" G_GUINT64_FORMAT, spans ? ", " : "", from);
        if (numbers[next - 1] != from)
            g_string_append_printf(text, "-%" G_GUINT64_FORMAT, numbers[next - 1]);
    }
    return phrase("%u processes, %s%s %s%s", all->len, process_rank(first) ? "rank" : "pid",
                  numbers[0] == numbers[all->len - 1] ? "" : "s", text->str,
                  next < all->len ? phrase(" and %u more", all->len - next) : "");
}
