#include "output/watch/json.h"

#include "output/json/ending.h"
#include "output/json/memory.h"

enum { SCHEMA = 1 };

static json_object *moment_in(const struct view *view, const struct lane *lane, uint64_t time_us) {
    return seconds(view_time_us(view, lane->memory->process, time_us));
}

static json_object *highs_object(const struct view *view, const struct lane *lane,
                                 const struct highs *highs) {
    json_object *object = json_object_new_object();
    set(object, "start", moment_in(view, lane, highs->start_us));
    set(object, "slice", seconds(highs->slice_us));
    json_object *points = set_array(object, "points");
    for (size_t i = 0; i < highs_length(highs); i++)
        append(points, number(highs->highest[i]));
    return object;
}

static json_object *levels_object(const struct view *view, const struct lane *lane,
                                  const struct levels *levels) {
    json_object *object = json_object_new_object();
    set(object, "now", number(levels->now));
    set(object, "peak", number(levels->peak));
    set(object, "peak_time", levels->peak ? moment_in(view, lane, levels->peak_us) : NULL);
    set(object, "recent_peak", number(highs_highest(&levels->recent)));
    set(object, "trend", highs_object(view, lane, &levels->whole));
    return object;
}

static json_object *leak_object(const struct leak_verdict *leak) {
    if (!leak)
        return NULL;
    json_object *object = json_object_new_object();
    uint64_t left_us = leak_left_us(leak);
    set(object, "place", text(leak->place));
    set(object, "per_second", json_object_new_double(leak->per_second));
    set(object, "seconds_left", left_us == UINT64_MAX ? NULL : seconds(left_us));
    return object;
}

static void set_lines(json_object *object, struct lane *lane, struct report_options options) {
    const GArray *totals = lane_sources(lane)->lines;
    json_object *lines = set_array(object, "lines"), *growing = set_array(object, "growing");
    for (guint i = 0; i < report_rows(options, totals->len); i++) {
        const struct source_line_total *total = &g_array_index(totals, struct source_line_total, i);
        json_object *line = append_object(lines);
        set(line, "place", text(phrase_place(total->place)));
        set_line_total(line, total);
    }
    g_autoptr(GArray) gains = line_floors_gains(lane->floors);
    for (guint i = 0; i < report_rows(options, gains->len); i++) {
        const struct line_gain *gain = &g_array_index(gains, struct line_gain, i);
        json_object *line = append_object(growing);
        set(line, "place", text(gain->place));
        set(line, "bytes", number(gain->bytes));
        set(line, "seconds", seconds(gain->over_us));
    }
}

static void set_lane(json_object *object, const struct view *view, const struct follower *follower,
                     struct lane *lane, struct report_options options) {
    if (lane->where != ON_HOST) {
        const struct inventory *device = lane_inventory(lane);
        set(object, "ordinal", ordinal(lane->where));
        set(object, "name", text(device->card->name));
        set(object, "uuid", text(device->card->uuid));
        set(object, "capacity", nonzero(device->card->capacity));
        set(object, "overcommitted", number(device->ledger.overcommitted));
        set_ledger(set_object(object, "ledger"), &device->ledger);
        set(object, "leak", leak_object(leak_in(follower, lane)));
    }
    set(object, "in_use", levels_object(view, lane, lane_in_use(lane)));
    set(object, "held", levels_object(view, lane, &lane->held));
    set_lines(object, lane, options);
}

static void set_process(json_object *object, const struct view *view,
                        const struct follower *follower, struct report_options options) {
    const struct process *process = follower->process;
    set(object, "host", text(catalog_fact(process->catalog, "host")));
    set(object, "pid", number(process->header.pid));
    set(object, "rank", number(rank_number(process_rank(process))));
    set(object, "phase", text(follower->memory->phase));
    set_ending(object, process, follower->is_live, false);
    set(object, "last_record_time", seconds(view_time_us(view, process, process->last_us)));
    set(object, "failure_count", number(follower->failure_count));
    json_object *devices = set_array(object, "devices");
    set(object, "pinned", NULL);
    FOR_EACH(struct lane, lane, follower->lanes)
        if (view_shows(view, lane))
            set_lane(lane->where == ON_HOST ? set_object(object, "pinned") : append_object(devices),
                     view, follower, lane, options);
}

static void set_incident(json_object *object, const struct incident *incident) {
    set(object, "unix_time", seconds(incident->wall_us));
    set(object, "run", text(incident->run));
    set(object, "host", text(incident->host));
    set(object, "pid", number(incident->pid));
    set(object, "rank", number(rank_number(incident->rank)));
    set(object, "device", ordinal(incident->where));
    set(object, "place", text(incident->place));
    if (incident->error) {
        set(object, "code", number(incident->error));
    } else {
        set(object, "memory", text(memory_name(incident->memory)));
        set(object, "bytes", nonzero(incident->bytes));
        set(object, "survived", boolean(incident->survived));
    }
}

char *view_json(const struct view *view, struct report_options options) {
    static const char *const states[] = {
        [RUN_AWAITED] = "waiting", [RUN_LIVE] = "running", [RUN_OVER] = "ended"};
    json_object *root = json_object_new_object();
    set(root, "schema", number(SCHEMA));
    set(root, "state", text(states[view->state]));
    set(root, "run", text(view->name));
    set(root, "time", view->name ? seconds(view->now_us - view->start_us) : NULL);
    set(root, "unix_time", seconds((uint64_t)g_get_real_time()));
    set(root, "simulated", boolean(view->is_simulated));
    set(root, "notes", sentences(view->notes));
    set(root, "failure_count", number(view->failure_count));
    json_object *failures = set_array(root, "failures"), *errors = set_array(root, "errors");
    FOR_EACH(const struct incident, incident, view->incidents)
        set_incident(append_object(incident->error ? errors : failures), incident);
    json_object *processes = set_array(root, "processes");
    FOR_EACH(const struct follower, follower, view->followers)
        set_process(append_object(processes), view, follower, options);
    return json_line(root);
}
