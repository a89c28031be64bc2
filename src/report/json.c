/* The fields are described in docs/json.md. None may be renamed or removed. */
#include "diagnose/caveats.h"
#include "diagnose/findings.h"
#include "diagnose/phrases.h"
#include "model/cards.h"
#include "report/json_values.h"
#include "report/report.h"
#include "trace/api_names.h"

#include <signal.h>

enum { SCHEMA = 1 };

struct scope {
    const struct scene *scene;
    struct report_options options;
    const struct process *process;
};

static json_object *moment(const struct scope *scope, uint64_t time_us) {
    return seconds(scene_time_us(scope->scene, scope->process, time_us));
}

static json_object *sentences(const GPtrArray *list) {
    json_object *array = json_object_new_array();
    for (guint i = 0; i < list->len; i++)
        append(array, text(list->pdata[i]));
    return array;
}

static json_object *frame_object(const struct frame *frame) {
    if (!frame)
        return NULL;
    json_object *object = json_object_new_object();
    set(object, "file", text(frame->file));
    set(object, "line", nonzero((uint64_t)frame->line));
    set(object, "function", text(frame->function));
    if (frame->module) {
        set(object, "module", text(*frame->module ? frame->module : NULL));
        set(object, "offset", hex(frame->address));
    }
    return object;
}

static json_object *stack_array(const GArray *stack) {
    json_object *array = json_object_new_array();
    for (guint i = 0; i < stack->len; i++)
        append(array, frame_object(&g_array_index(stack, struct frame, i)));
    return array;
}

/* The driver is asked for a size as it stands; PyTorch rounds it first. */
static void set_request(json_object *object, const struct scope *scope, uint64_t bytes,
                        struct trace_site site, bool maybe_rounded) {
    struct catalog *catalog = scope->process->catalog;
    const struct shape *shape = catalog_shape(catalog, site.shape);
    json_object *sizes = shape ? json_object_new_array() : NULL;
    for (size_t i = 0; shape && i < shape->rank; i++)
        append(sizes, number(shape->sizes[i]));
    set(object, "bytes", bytes ? json_object_new_uint64(bytes) : NULL);
    set(object, "requested",
        number(shape || maybe_rounded || !bytes ? wanted_bytes(catalog, site) : bytes));
    set(object, "shape", sizes);
    set(object, "dtype", text(shape ? shape->dtype : NULL));
    set(object, "op", NULL);
    set(object, "stack", stack_array(catalog_stack(catalog, site)));
    if (scope->options.native)
        set(object, "native_stack", stack_array(catalog_native_stack(catalog, site.native_stack)));
}

static bool pins_are_rounded(const struct scope *scope) {
    return catalog_has_module(scope->process->catalog, "/libtorch");
}

static const char *memory_name(enum trace_memory memory) {
    static const char *const names[] = {[MEMORY_DEVICE] = "device",
                                        [MEMORY_PINNED] = "pinned",
                                        [MEMORY_ADDRESSES] = "address-space",
                                        [MEMORY_MANAGED] = "managed",
                                        [MEMORY_GRAPH] = "device"};
    return memory < G_N_ELEMENTS(names) ? names[memory] : NULL;
}

static json_object *refusal_object(struct scope scope, const struct refusal *refusal) {
    static const char *const outcomes[] = {
        [REFUSAL_OPEN] = "open",   [REFUSAL_RECOVERED] = "recovered", [REFUSAL_RAISED] = "raised",
        [REFUSAL_FATAL] = "fatal", [REFUSAL_LAST] = "last",           [REFUSAL_KILLED] = "killed"};
    if (!refusal)
        return NULL;
    scope.process = refusal->process;
    bool is_pin = refusal->memory == MEMORY_PINNED;
    json_object *object = json_object_new_object();
    set(object, "pid", number(refusal->process->start.header.pid));
    set(object, "thread", nonzero(refusal->origin.thread));
    set(object, "time", moment(&scope, refusal->time_us));
    set(object, "outcome", text(outcomes[refusal->outcome]));
    set(object, "api", text(refusal_api_name(refusal)));
    set(object, "memory", text(memory_name(refusal->memory)));
    set(object, "device", is_pin ? NULL : ordinal(refusal->origin.device));
    set(object, "stream", stream(refusal->origin.stream));
    set(object, "pool", NULL);
    set_request(object, &scope, refusal->bytes, refusal->site,
                refusal->from_pool || (is_pin && pins_are_rounded(&scope)));
    return object;
}

static json_object *block_object(const struct scope *scope, const struct allocation *block) {
    json_object *object = json_object_new_object();
    set(object, "address", block->address ? hex(block->address) : NULL);
    set(object, "pooled", json_object_new_boolean(block->pooled));
    set(object, "thread", nonzero(block->thread));
    set(object, "stream", stream(block->stream));
    set(object, "time", moment(scope, block->time_us));
    set(object, "managed", json_object_new_boolean(block->managed));
    set(object, "library",
        block->pooled ? NULL
                      : text(library_in(catalog_native_stack(scope->process->catalog,
                                                             block->site.native_stack))));
    set(object, "name", text(block->name));
    set(object, "role", NULL);
    set_request(object, scope, block->bytes, block->site,
                block->pooled || block->api == API_MEM_ALLOC_PITCH ||
                    (block->where == ON_HOST && pins_are_rounded(scope)));
    return object;
}

static json_object *timeline_object(const struct scope *scope, const struct timeline *timeline) {
    json_object *object = json_object_new_object(), *points = json_object_new_array();
    for (size_t i = 0; i < TIMELINE_POINTS; i++)
        append(points, number(timeline->highest[i]));
    set(object, "start", moment(scope, timeline->start_us));
    set(object, "end", moment(scope, timeline->end_us));
    set(object, "peak", number(timeline->peak));
    set(object, "peak_time", timeline->peak ? moment(scope, timeline->peak_us) : NULL);
    set(object, "points", points);
    return object;
}

static void set_contents(json_object *object, const struct scope *scope,
                         const struct holdings *holdings) {
    json_object *timelines = json_object_new_object();
    set(timelines, "held", timeline_object(scope, &holdings->usage->held));
    set(timelines, "tensors",
        holdings->has_pool ? timeline_object(scope, &holdings->usage->tensors) : NULL);
    set(object, "timeline", timelines);

    json_object *lines = json_object_new_array(), *live = json_object_new_array();
    for (guint i = 0; i < report_rows(scope->options, holdings->lines->len); i++) {
        const struct source_line_total *total =
            &g_array_index(holdings->lines, struct source_line_total, i);
        json_object *line = json_object_new_object();
        set(line, "bytes", number(total->bytes));
        set(line, "count", number(total->count));
        set(line, "user", frame_object(total->place.user));
        set(line, "library", frame_object(total->place.library));
        append(lines, line);
    }
    for (guint i = 0; i < report_rows(scope->options, holdings->live->len); i++)
        append(live, block_object(scope, holdings->live->pdata[i]));
    json_object *libraries = json_object_new_array();
    for (guint i = 0; i < holdings->libraries->len; i++) {
        const struct library_total *total =
            &g_array_index(holdings->libraries, struct library_total, i);
        json_object *library = json_object_new_object();
        set(library, "name", text(total->name));
        set(library, "bytes", number(total->bytes));
        append(libraries, library);
    }
    set(object, "libraries", libraries);
    set(object, "lines", lines);
    set(object, "live_count", number(holdings->live->len));
    set(object, "live", live);
}

static json_object *ledger_object(const struct ledger *ledger) {
    json_object *object = json_object_new_object();
    set(object, "tensors", number(ledger->tensors));
    set(object, "stranded", number(ledger->stranded));
    set(object, "releasable", number(ledger->releasable));
    set(object, "private_pools", number(ledger->private_pools));
    set(object, "libraries", number(ledger->libraries));
    set(object, "unattributed", number(ledger->unattributed));
    set(object, "other_processes", number(ledger->other_processes));
    set(object, "free", number(ledger->free));
    return object;
}

static json_object *fragmentation_object(const struct scope *scope, const struct pool *pool) {
    json_object *object = json_object_new_object(), *segments = json_object_new_array();
    for (guint i = 0; i < report_rows(scope->options, pool->stranding->len); i++) {
        const struct segment *segment = &g_array_index(pool->stranding, struct segment, i);
        json_object *entry = json_object_new_object();
        set(entry, "address", hex(segment->address));
        set(entry, "bytes", number(segment->bytes));
        set(entry, "stream", stream(segment->stream));
        set(entry, "pool", NULL);
        set(entry, "stranded", number(segment->stranded));
        set(entry, "largest_hole", number(segment->largest_hole));
        set(entry, "block_count", number(segment->block_count));
        set(entry, "largest_block", block_object(scope, segment->largest_block));
        append(segments, entry);
    }
    set(object, "largest_hole", number(pool->largest_hole));
    set(object, "stranded", number(pool->stranded));
    set(object, "segment_count", number(pool->stranding->len));
    set(object, "segments", segments);
    return object;
}

static json_object *holders_array(const struct usage *usage) {
    json_object *array = usage->holders_offset ? json_object_new_array() : NULL;
    for (size_t i = 0; i < usage->holder_count; i++) {
        json_object *object = json_object_new_object();
        set(object, "pid", number(usage->holders[i].pid));
        set(object, "name", text(usage->holders[i].name));
        set(object, "bytes", number(usage->holders[i].bytes));
        append(array, object);
    }
    return array;
}

static json_object *device_object(const struct scope *scope, const struct holdings *device) {
    json_object *object = json_object_new_object();
    set(object, "ordinal", ordinal(device->where));
    set(object, "name", text(device->card->name));
    set(object, "uuid", text(device->card->uuid));
    set(object, "capacity", nonzero(device->card->capacity));
    set(object, "overcommitted", number(device->ledger.overcommitted));
    set(object, "managed", number(device->usage->managed));
    set(object, "integrated", json_object_new_boolean(device->card->integrated));
    set(object, "contexts", number(device->contexts));
    set(object, "holders", holders_array(device->usage));
    set(object, "reserved", number(device->pool.reserved));
    set(object, "ledger", ledger_object(&device->ledger));
    set(object, "sample_time",
        device->usage->sample_offset ? moment(scope, device->usage->sample_us) : NULL);
    set(object, "fragmentation", fragmentation_object(scope, &device->pool));
    set_contents(object, scope, device);
    return object;
}

static void set_ending(json_object *object, const struct scope *scope) {
    const struct process *process = scope->process;
    const struct trace_header *header = &process->start.header;
    bool exited = header->ending == ENDING_EXITED;
    uint32_t signal_number = header->ending == ENDING_ABORTED  ? SIGABRT
                             : header->ending == ENDING_KILLED ? header->exit_status
                             : process == scope->scene->killed ? SIGKILL
                                                               : 0;
    set(object, "ended",
        text(exited             ? "exited"
             : signal_number    ? "killed"
             : process->running ? "running"
                                : "unknown"));
    set(object, "exit_status", exited ? number(header->exit_status) : NULL);
    set(object, "signal", nonzero(signal_number));
    set(object, "partial", json_object_new_boolean(process_is_partial(process)));
    set(object, "detail_from",
        process->dropped_until_us ? moment(scope, process->dropped_until_us) : NULL);
    set(object, "dropped_failures", number(process->dropped_failures));

    json_object *calls = json_object_new_array();
    for (guint i = 0; i < process->in_flight->len; i++) {
        const struct unreturned_call *unreturned =
            &g_array_index(process->in_flight, struct unreturned_call, i);
        const struct trace_call *call = &unreturned->call;
        json_object *entry = json_object_new_object();
        set(entry, "api",
            text(process_call_name(process, call->site.native_stack, trace_api_name(call->api))));
        set(entry, "thread", nonzero(unreturned->origin.thread));
        set(entry, "time", moment(scope, unreturned->time_us));
        set(entry, "memory", text(memory_name(call->memory)));
        set(entry, "address", call->address ? hex(call->address) : NULL);
        set_request(entry, scope, call->bytes, call->site,
                    call->memory == MEMORY_PINNED && pins_are_rounded(scope));
        append(calls, entry);
    }
    set(object, "in_flight", calls);
}

static json_object *error_object(const struct scope *scope) {
    const struct sticky_error *error = &scope->process->sticky;
    if (!error->status)
        return NULL;
    json_object *object = json_object_new_object();
    set(object, "code", number(error->status));
    set(object, "api",
        text(process_call_name(scope->process, error->site.native_stack, error->function)));
    set(object, "device", ordinal(error->origin.device));
    set(object, "time", moment(scope, error->time_us));
    set(object, "stack", stack_array(catalog_stack(scope->process->catalog, error->site)));
    return object;
}

static json_object *whole_number(const char *written) {
    guint64 value = UNKNOWN_BYTES;
    g_ascii_string_to_unsigned(written ?: "", 10, 0, G_MAXINT64, &value, NULL);
    return number(value);
}

static json_object *host_object(const struct process_state *state) {
    const struct host_memory *host = &state->memory->host;
    const struct catalog *catalog = state->process->catalog;
    if (!state->memory->host_offset)
        return NULL;
    json_object *object = json_object_new_object();
    set(object, "total", nonzero(host->total));
    set(object, "available", host->total ? number(host->available) : NULL);
    set(object, "swap_free", host->total ? number(host->swap_free) : NULL);
    set(object, "cgroup_limit", nonzero(host->cgroup_limit));
    set(object, "cgroup_used", host->cgroup_limit ? number(host->cgroup_used) : NULL);
    set(object, "oom_kills",
        host->oom_kills == HOST_UNKNOWN ? NULL : number(process_oom_kills(state->process)));
    set(object, "shared_total", nonzero(host->shared_total));
    set(object, "shared_used", host->shared_total ? number(host->shared_used) : NULL);
    set(object, "resident", nonzero(host->resident));
    set(object, "address_space_limit", whole_number(catalog_fact(catalog, "address_space_limit")));
    set(object, "locked_memory_limit", whole_number(catalog_fact(catalog, "locked_memory_limit")));
    return object;
}

static json_object *process_object(struct scope scope, const struct process_state *state) {
    const struct process *process = scope.process = state->process;
    json_object *object = json_object_new_object();
    set(object, "host", text(catalog_fact(process->catalog, "host")));
    set(object, "pid", number(process->start.header.pid));
    set(object, "rank", whole_number(process_rank(process)));
    set(object, "phase", text(state->memory->phase));
    set(object, "host_memory", host_object(state));
    set(object, "error", error_object(&scope));
    set(object, "command", text(catalog_fact(process->catalog, "command")));
    set(object, "python", text(catalog_fact(process->catalog, "python")));
    set(object, "torch", text(catalog_fact(process->catalog, "torch")));
    set(object, "wsl", json_object_new_boolean(catalog_fact(process->catalog, "wsl") != NULL));
    set_ending(object, &scope);

    g_autoptr(GPtrArray) handled = g_ptr_array_new();
    for (guint i = 0; i < process->refusals->len; i++)
        if (!refusal_is_failure(process->refusals->pdata[i]))
            g_ptr_array_add(handled, process->refusals->pdata[i]);
    json_object *refusals = json_object_new_array();
    for (guint i = handled->len - report_rows(scope.options, handled->len); i < handled->len; i++)
        append(refusals, refusal_object(scope, handled->pdata[i]));
    set(object, "refusal_count", number(handled->len));
    set(object, "refusals", refusals);

    json_object *pinned = json_object_new_object(), *devices = json_object_new_array();
    set(pinned, "bytes", number(usage_footprint(state->pinned->usage)));
    set(pinned, "rounding", number(state->pinned->rounding));
    set_contents(pinned, &scope, state->pinned);
    for (guint i = 0; i < state->devices->len; i++)
        append(devices, device_object(&scope, state->devices->pdata[i]));
    set(object, "pinned", pinned);
    set(object, "devices", devices);
    return object;
}

static json_object *findings_array(const struct scene *scene) {
    g_autoptr(GArray) findings = findings_for(scene);
    json_object *array = json_object_new_array();
    for (guint i = 0; i < findings->len; i++) {
        const struct finding *finding = &g_array_index(findings, struct finding, i);
        json_object *object = json_object_new_object();
        set(object, "cause", text(finding->cause));
        set(object, "summary", text(finding->summary));
        set(object, "evidence", sentences(finding->evidence));
        set(object, "advice", sentences(finding->advice));
        append(array, object);
    }
    return array;
}

static json_object *cards_array(const struct scene *scene) {
    g_autoptr(GPtrArray) cards = cards_of(scene);
    json_object *array = json_object_new_array();
    for (guint i = 0; i < cards->len; i++) {
        const GArray *users = cards->pdata[i];
        const struct card_user *first = &g_array_index(users, struct card_user, 0);
        json_object *card = json_object_new_object(), *processes = json_object_new_array();
        for (const struct card_user *user = first; user < first + users->len; user++) {
            json_object *entry = json_object_new_object();
            set(entry, "pid", number(user->process->start.header.pid));
            set(entry, "ordinal", ordinal(user->device->where));
            set(entry, "bytes", number(usage_footprint(user->device->usage)));
            append(processes, entry);
        }
        set(card, "uuid", text(first->device->card->uuid));
        set(card, "host", text(catalog_fact(first->process->catalog, "host")));
        set(card, "processes", processes);
        append(array, card);
    }
    return array;
}

char *report_json(const struct scene *scene, struct report_options options) {
    static const char *const moments[] = {[AT_FAILURE] = "failure",
                                          [AT_ERROR] = "error",
                                          [AT_PEAK] = "peak",
                                          [AT_END] = "end",
                                          [AT_TIME] = "time"};
    struct scope scope = {scene, options, NULL};
    json_object *failures = json_object_new_array(), *processes = json_object_new_array();
    for (guint i = 0; i < scene->run->failures->len; i++)
        append(failures, refusal_object(scope, scene->run->failures->pdata[i]));
    for (guint i = 0; i < scene->states->len; i++)
        append(processes, process_object(scope, scene->states->pdata[i]));
    g_autoptr(GPtrArray) caveats = caveats_for(scene);

    json_object *report = json_object_new_object();
    set(report, "schema", number(SCHEMA));
    set(report, "at", text(moments[scene->kind]));
    set(report, "time", seconds(scene->time_us));
    set(report, "failure", refusal_object(scope, scene->failure));
    set(report, "failures", failures);
    set(report, "findings", findings_array(scene));
    set(report, "notes", sentences(caveats));
    set(report, "cards", cards_array(scene));
    set(report, "processes", processes);
    int style = JSON_C_TO_STRING_PRETTY | JSON_C_TO_STRING_SPACED | JSON_C_TO_STRING_NOSLASHESCAPE;
    char *written = g_strconcat(json_object_to_json_string_ext(report, style), "\n", NULL);
    json_object_put(report);
    return written;
}
