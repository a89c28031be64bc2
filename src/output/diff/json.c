#include "output/diff/json.h"

#include "output/diff/notes.h"
#include "output/json/memory.h"

enum { SCHEMA = 1 };

static void set_side(json_object *object, const struct scene *scene) {
    set(object, "path", text(diff_source(scene)));
    set(object, "at", text(moment_name(scene->kind)));
    set(object, "time", seconds(scene->time_us));
    set(object, "processes", number(scene->states->len));
    set(object, "refused", scene->kind == AT_FAILURE ? nonzero(scene->failure->bytes) : NULL);
}

static void set_change(json_object *object, const struct change *change, bool has_counts) {
    set(object, "before", number(change->bytes[BEFORE]));
    set(object, "after", number(change->bytes[AFTER]));
    set(object, "change",
        json_object_new_int64((int64_t)(change->bytes[AFTER] - change->bytes[BEFORE])));
    if (has_counts) {
        set(object, "count_before", number(change->count[BEFORE]));
        set(object, "count_after", number(change->count[AFTER]));
    }
}

static void set_line(json_object *object, const struct line_change *line) {
    set_change(object, &line->change, true);
    enum side side = line_side(line);
    set(object, "memory",
        text(line->is_pinned                ? "pinned"
             : line->largest[side]->managed ? "managed"
                                            : "device"));
    set(object, "user", frame_object(line->place[side].user));
    set(object, "library", frame_object(line->place[side].library));
    set(object, "user_before", frame_object(line->place[BEFORE].user));
    struct identity identity = line_identity(line);
    set(object, "role", text(role_name(identity.role)));
    set(object, "inferred", boolean(identity.is_inferred));
    set(object, "name", text(identity.name));
}

char *diff_json(const struct difference *difference, struct report_options options) {
    STRINGS_SCOPE;
    g_autoptr(GPtrArray) notes = diff_notes(difference);
    json_object *report = json_object_new_object();
    set(report, "schema", number(SCHEMA));
    set(report, "simulated",
        boolean(run_is_simulated(difference->scenes[BEFORE]->run) ||
                run_is_simulated(difference->scenes[AFTER]->run)));
    set_side(set_object(report, "before"), difference->scenes[BEFORE]);
    set_side(set_object(report, "after"), difference->scenes[AFTER]);
    set(report, "notes", sentences(notes));
    json_object *totals = set_object(report, "totals"), *roles = set_array(report, "roles");
    for (enum total total = 0; total < TOTAL_COUNT; total++)
        set_change(set_object(totals, difference->totals[total].name), &difference->totals[total],
                   false);
    FOR_EACH(const struct change, role, difference->roles) {
        json_object *object = append_object(roles);
        set_change(object, role, true);
        set(object, "role", text(role->name));
        set(object, "inferred", boolean(role->is_inferred));
    }
    set(report, "line_count", number(difference->lines->len));
    json_object *lines = set_array(report, "lines");
    for (guint i = 0; i < report_rows(options, difference->lines->len); i++)
        set_line(append_object(lines), difference->lines->pdata[i]);
    return json_document(report);
}
