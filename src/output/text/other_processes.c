#include "output/text/other_processes.h"

#include "base/numbers.h"
#include "output/text/likeness.h"
#include "output/text/run.h"

enum {
    REPORT_LINES = 290, /* with the default number of rows */
    FEWER_ROWS = 3,
    CLOSING_LINES = 2,
};

static const char *phrase_range(uint64_t least, uint64_t most) {
    const char *from = phrase_bytes(least), *to = phrase_bytes(most);
    return g_strcmp0(from, to) == 0 ? from : phrase("%s to %s", from, to);
}

static const char *standing_of(const struct scene *scene, const struct group *group) {
    const struct process *process =
        ((const struct process_state *)group->states->pdata[0])->process;
    return phrase("%s%s%s", group->size > 1 ? "each " : "",
                  process_has_failed(process) ? "failed, and " : "", ending_of(scene, process));
}

static const char *against(const struct group *group, const struct group *usual) {
    if (group == usual || usual->size < 2)
        return "";
    if (group->least_held > usual->most_held)
        return phrase(", %s more than any of the first group",
                      phrase_bytes(group->least_held - usual->most_held));
    if (group->most_held < usual->least_held)
        return phrase(", %s less than any of the first group",
                      phrase_bytes(usual->least_held - group->most_held));
    return "";
}

/* The usual first, and then the rarest. */
static const struct group *group_listed_at(const GArray *groups, guint row) {
    return &g_array_index(groups, struct group, row ? groups->len - row : 0);
}

static void put_groups(struct screen *screen, const struct scene *scene, const GArray *groups,
                       struct report_options options) {
    guint rows = report_rows(options, groups->len);
    screen_heading(screen,
                   groups->len < scene->states->len ? "Processes, in groups that are alike"
                                                    : "Processes",
                   rows, groups->len);
    for (guint row = 0; row < rows; row++) {
        const struct group *group = group_listed_at(groups, row);
        screen_put(screen, PLAIN, "    ");
        screen_paragraph(screen,
                         phrase("%s: %s", phrase_members(group), standing_of(scene, group)));
        screen_put(screen, PLAIN, "      ");
        screen_paragraph(screen, phrase("held %s%s%s; peak in use %s", scene->end ? "up to " : "",
                                        phrase_range(group->least_held, group->most_held),
                                        against(group, group_listed_at(groups, 0)),
                                        phrase_range(group->least_peak, group->most_peak)));
    }
}

/* Returns whether it fitted. */
static bool try_process(struct screen *screen, const struct scene *scene, const struct group *group,
                        struct report_options options, int room) {
    struct screen trial = {.text = g_string_new(NULL), .colour = screen->colour};
    put_process(&trial, scene, group->states->pdata[0], (guint)group->size - 1, options);
    bool fits = trial.lines <= room;
    if (fits) {
        g_string_append(screen->text, trial.text->str);
        screen->lines += trial.lines;
    }
    g_string_free(trial.text, true);
    return fits;
}

void put_other_processes(struct screen *screen, const struct scene *scene,
                         struct report_options options) {
    if (!options.top) {
        FOR_EACH(const struct process_state, state, scene->states)
            if (state != scene->lead_state)
                put_process(screen, scene, state, 0, options);
        return;
    }
    if (scene->states->len == 1)
        return;
    g_autoptr(GArray) groups = groups_in(scene);
    guint unshown = scene->states->len - 1, waiting = groups->len - 1;
    if (groups->len < scene->states->len || groups->len > FEWER_ROWS)
        put_groups(screen, scene, groups, options);
    int limit =
        (int)MIN((uint64_t)REPORT_LINES * MAX(options.top, DEFAULT_TOP) / DEFAULT_TOP, G_MAXINT);
    struct report_options brief = options;
    brief.top = MIN(options.top, FEWER_ROWS);
    for (guint i = groups->len; i-- > 0;) {
        const struct group *group = &g_array_index(groups, struct group, i);
        if (group->states->pdata[0] == scene->lead_state)
            continue;
        int room = limit - CLOSING_LINES - screen->lines;
        int share = room / (int)MAX(waiting, 1);
        waiting--;
        unshown -= try_process(screen, scene, group, options, share) ||
                   try_process(screen, scene, group, brief, room);
    }
    if (!unshown)
        return;
    screen_end_line(screen);
    screen_line(screen, FAINT,
                "  No detail is shown for %u more. oomtrace-replay --rank or --pid shows one, and "
                "--top 0 all.",
                unshown);
}
