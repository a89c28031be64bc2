#include "output/export/perfetto.h"

#include "output/export/history.h"
#include "output/json_values.h"
#include "trace/unplaced.h"

enum { JSON_STYLE = JSON_C_TO_STRING_PLAIN | JSON_C_TO_STRING_NOSLASHESCAPE };

/* One process's part of the trace. */
struct track {
    const struct export *export;
    const struct process_state *state;
    uint64_t pid;
    unsigned max_freed;
    GArray *counters;
    uint64_t stretch_us;
    uint64_t thinned_from_us; /* UINT64_MAX while all counters are exact */
    uint64_t phases;
};

static json_object *words(const char *value) { return text(export_text(value)); }

static void set_words(json_object *object, const char *key, const char *value) {
    if (value)
        set(object, key, words(value));
}

/* The time is the process's own. */
static json_object *event_new(const struct track *track, const char *phase, const char *name,
                              uint64_t time_us) {
    json_object *event = json_object_new_object();
    set(event, "ph", text(phase));
    set(event, "name", words(name));
    set(event, "pid", number(track->pid));
    set(event, "ts", number(scene_time_us(track->export->scene, track->state->process, time_us)));
    return event;
}

static void write_value(FILE *file, const char *before, json_object *value) {
    (void)fprintf(file, "%s%s", before, json_object_to_json_string_ext(value, JSON_STYLE));
    json_object_put(value);
}

/* It frees both. `arguments` may be NULL. */
static void write_event(const struct track *track, json_object *event, json_object *arguments) {
    if (arguments)
        set(event, "args", arguments);
    write_value(track->export->file, ",\n", event);
}

static void write_process_name(const struct track *track, bool is_first) {
    json_object *event = event_new(track, "M", "process_name", 0);
    set_words(set_object(event, "args"), "name", phrase_process(track->state->process));
    write_value(track->export->file, is_first ? "\n" : ",\n", event);
}

static void write_instant(const struct track *track, const char *name, uint64_t time_us,
                          json_object *arguments) {
    json_object *event = event_new(track, "i", name, time_us);
    set(event, "s", text("p"));
    write_event(track, event, arguments);
}

/* Interning would keep a string for each of millions of events. */
static json_object *hex_once(uint64_t value) {
    char digits[sizeof "0x" + 16];
    (void)snprintf(digits, sizeof digits, "0x%" G_GINT64_MODIFIER "x", value);
    return json_object_new_string(digits);
}

static json_object *request_arguments(const struct track *track, uint64_t bytes,
                                      struct trace_site site) {
    json_object *arguments = json_object_new_object();
    set(arguments, "bytes", number(bytes));
    set_words(arguments, "line", phrase_site(track->state->process->catalog, site));
    return arguments;
}

static void write_edge(const struct track *track, const char *phase, const char *name, guint id,
                       uint64_t time_us, json_object *arguments) {
    json_object *event = event_new(track, phase, name, time_us);
    set(event, "cat", text("memory"));
    set(set_object(event, "id2"), "local", hex_once(id));
    write_event(track, event, arguments);
}

/* Lifetimes overlap, so they are asynchronous slices. Perfetto gives each name its own track. */
static void write_lifetime(const struct track *track, const struct lifetime *lifetime, guint id) {
    const struct allocation *allocation = &lifetime->allocation;
    struct description description = export_describe(track->state, allocation);
    const char *name = phrase("%s: %s", name_of_where(allocation->where),
                              phrase_site(track->state->process->catalog, allocation->site));
    json_object *arguments = request_arguments(track, allocation->bytes, allocation->site);
    if (is_placed(allocation->address))
        set(arguments, "address", hex_once(allocation->address));
    set_words(arguments, "name", description.name);
    set_words(arguments, "role", description.marked_role);
    set_words(arguments, "shape", description.shape);
    set_words(arguments, "op", description.op);
    set(arguments, "freed", boolean(lifetime->end_offset != 0));
    write_edge(track, "b", name, id, allocation->time_us, arguments);
    write_edge(track, "e", name, id,
               lifetime->end_offset ? lifetime->end_us : track->state->memory->end_us, NULL);
}

static void write_troubles(const struct track *track) {
    const struct process *process = track->state->process;
    g_autoptr(GPtrArray) failures = failures_so_far(track->export->scene->run, track->state);
    FOR_EACH(const struct refusal, failure, failures) {
        const struct shape *shape = catalog_shape(process->catalog, failure->site.shape);
        json_object *arguments = request_arguments(track, failure->bytes, failure->site);
        set_words(arguments, "shape", shape ? phrase_shape(shape) : NULL);
        set_words(arguments, "where", name_of_where(refusal_where(failure)));
        write_instant(track, "out of memory", failure->time_us, arguments);
    }
    if (process->sticky.status && process->sticky.offset <= track->state->memory->last_offset)
        write_instant(track, phrase_error(process->sticky.status), process->sticky.time_us, NULL);
}

/* A counter is exact for its first `max_freed` changes. From then on it keeps the highest and the
 * last value in each stretch of time, so no peak is lost. */
enum { STRETCHES = 2000 };

enum quantity { IN_POOLS, HELD, ASLEEP, FREE };

struct point {
    uint64_t value, time_us;
};

struct counter {
    int where;
    enum quantity quantity;
    const struct usage *usage; /* NULL until the replay has come to it */
    uint64_t written;
    struct point highest, last;
    bool is_pending;
};

static void write_point(const struct track *track, struct counter *counter, struct point point) {
    const struct inventory *device = state_device(track->state, counter->where);
    const struct framework *framework = device ? device->wording : &generic_framework;
    const char *const names[] = {[IN_POOLS] = phrase_blocks(framework),
                                 [HELD] = "held",
                                 [ASLEEP] = "asleep",
                                 [FREE] = "free when sampled"};
    json_object *arguments = json_object_new_object();
    set(arguments, names[counter->quantity], number(point.value));
    write_event(track, event_new(track, "C", name_of_where(counter->where), point.time_us),
                arguments);
    counter->written++;
}

static void flush(const struct track *track, struct counter *counter) {
    if (counter->is_pending)
        write_point(track, counter, counter->highest);
    if (counter->is_pending && counter->last.value != counter->highest.value)
        write_point(track, counter, counter->last);
    counter->is_pending = false;
}

static void move_to(struct track *track, struct counter *counter, struct point point) {
    if (counter->written && point.value == counter->last.value)
        return;
    unsigned exact = track->max_freed;
    if (!exact || counter->written < exact) {
        write_point(track, counter, point);
    } else {
        if (point.time_us / track->stretch_us != counter->last.time_us / track->stretch_us)
            flush(track, counter);
        if (counter->is_pending)
            track->thinned_from_us = MIN(track->thinned_from_us, counter->last.time_us);
        if (!counter->is_pending || point.value > counter->highest.value)
            counter->highest = point;
        counter->is_pending = true;
    }
    counter->last = point;
}

/* Where compaction has dropped events, its summary is the truth and the survivors are not. */
static void see_summary(struct track *track, struct counter *counter,
                        const struct trace_record *record) {
    const struct process_state *state = track->state;
    uint64_t slice_us = record->history.slice_us;
    if (record->history.where != counter->where || counter->quantity > HELD || !slice_us)
        return;
    const uint64_t *values =
        counter->quantity == HELD ? record->history.held : record->history.in_pools;
    for (size_t i = 0; i < TRACE_HISTORY_POINTS; i++) {
        uint64_t until_us = MIN((i + 1) * slice_us, state->process->dropped_until_us);
        if (i * slice_us < until_us && until_us <= state->memory->end_us)
            move_to(track, counter, (struct point){values[i], i * slice_us});
    }
}

static void observe(void *context, const struct memory *memory, const struct trace_record *record) {
    struct track *track = context;
    bool is_summarised = record->time_us < memory->process->dropped_until_us;
    FOR_EACH(struct counter, counter, track->counters) {
        if (record->type == RECORD_HISTORY)
            see_summary(track, counter, record);
        if (!counter->usage)
            counter->usage = memory_usage_if_any(memory, counter->where);
        const struct usage *usage = counter->usage;
        if (!usage || (counter->quantity == FREE ? !usage->sample_offset : is_summarised))
            continue;
        uint64_t value = counter->quantity == FREE     ? usage->sample_free
                         : counter->quantity == ASLEEP ? usage->asleep
                         : counter->quantity == HELD   ? usage->held.now
                                                       : usage->in_pools.now;
        move_to(track, counter, (struct point){value, record->time_us});
    }
    unsigned most = track->max_freed;
    if (record->type == RECORD_PHASE && memory->phase && (track->phases++ < most || !most))
        write_instant(track, memory->phase, record->time_us, NULL);
}

static void add_counters(GArray *list, const struct inventory *inventory) {
    const bool applies[] = {[IN_POOLS] = inventory->has_pool,
                            [HELD] = inventory->where != ON_HOST || inventory->usage->held.peak,
                            [ASLEEP] = inventory->usage->has_slept,
                            [FREE] = inventory->usage->sample_offset};
    for (enum quantity quantity = IN_POOLS; quantity <= FREE; quantity++)
        if (applies[quantity])
            g_array_append_vals(list, &(struct counter){inventory->where, .quantity = quantity}, 1);
}

static void note_omissions(const struct track *track, const struct export_history *history) {
    const struct export *export = track->export;
    const struct process *process = track->state->process;
    uint32_t pid = process->header.pid;
    if (track->thinned_from_us != UINT64_MAX)
        export_note(export,
                    "Process %u: from %s, a busy counter keeps its highest and last value in each "
                    "%s. --max-freed 0 keeps all.",
                    pid, export_time(export, process, track->thinned_from_us),
                    phrase_duration(track->stretch_us));
    if (history->dropped)
        export_note(export,
                    "Process %u: %s freed up to %s are in the counters but have no slice. "
                    "--max-freed 0 keeps all.",
                    pid, phrase_count(history->dropped, "allocation"),
                    export_time(export, process, history->dropped_until_us));
    if (track->max_freed && track->phases > track->max_freed)
        export_note(export, "Process %u: only its first %s are marked.", pid,
                    phrase_count(track->max_freed, "phase"));
    if (process->dropped_until_us)
        export_note(export,
                    "Process %u: up to %s, counters are coarse and most slices are missing, since "
                    "the trace dropped them to keep within OOMTRACE_MAX_SIZE.",
                    pid, export_time(export, process, process->dropped_until_us));
}

static void write_process(struct track *track) {
    const struct run *run = track->export->scene->run;
    const struct process_state *state = track->state;
    g_autoptr(GArray) counters = track->counters =
        g_array_new(false, false, sizeof(struct counter));
    FOR_EACH(const struct inventory, device, state->devices)
        add_counters(counters, device);
    if (run_shows(run, state->process, ON_HOST))
        add_counters(counters, state->pinned);
    struct export_history history = export_history_of(run, state, track->max_freed, observe, track);
    FOR_EACH(struct counter, counter, counters)
        flush(track, counter);
    for (guint i = 0; i < history.lifetimes->len && !ferror(track->export->file); i++) {
        const struct lifetime *lifetime = &g_array_index(history.lifetimes, struct lifetime, i);
        if (lifetime->kind == LIFETIME_BLOCK || lifetime->kind == LIFETIME_DIRECT)
            write_lifetime(track, lifetime, i + 1);
    }
    write_troubles(track);
    note_omissions(track, &history);
    g_array_unref(history.lifetimes);
}

void export_perfetto(const struct export *export) {
    const GPtrArray *states = export->scene->states;
    g_autoptr(GHashTable) pids = g_hash_table_new(NULL, NULL);
    (void)fputs("{\"traceEvents\":[", export->file);
    for (guint i = 0; i < states->len; i++) {
        const struct process_state *state = states->pdata[i];
        struct track track = {export,
                              state,
                              state->process->header.pid,
                              export->max_freed ? MAX(export->max_freed / states->len, 1) : 0,
                              .stretch_us = state->memory->end_us / STRETCHES + 1,
                              .thinned_from_us = UINT64_MAX};
        while (!g_hash_table_add(pids, GSIZE_TO_POINTER(track.pid))) /* hosts repeat them */
            track.pid++;
        write_process_name(&track, i == 0);
        write_process(&track);
    }
    export_note_pools(export, true);
    json_object *notes = json_object_new_array();
    FOR_EACH(const char, note, export->notes)
        append(notes, words(note));
    write_value(export->file, "\n],\"otherData\":{\"oomtrace_notes\":", notes);
    (void)fputs("}}\n", export->file);
}
