/* The fields are described in docs/json.md. None may be renamed or removed. */
#include "diagnose/caveats.h"
#include "diagnose/findings.h"
#include "diagnose/phrases.h"
#include "report/report.h"

#include <json-c/json.h>
#include <signal.h>

enum { SCHEMA = 1 };

struct context {
    const struct scene *scene;
    struct report_options options;
    const struct process *process;
};

#define set json_object_object_add
#define append json_object_array_add

static json_object *text(const char *value) {
    g_autofree char *valid = value ? g_utf8_make_valid(value, -1) : NULL;
    return valid ? json_object_new_string(valid) : NULL;
}

static json_object *number(uint64_t value) {
    return value == UNKNOWN_BYTES ? NULL : json_object_new_uint64(value);
}

static json_object *nonzero(uint64_t value) { return value ? number(value) : NULL; }

static json_object *ordinal(int device) { return device < 0 ? NULL : number((uint64_t)device); }

static json_object *hex(uint64_t value) { return text(phrase("0x%" G_GINT64_MODIFIER "x", value)); }

static json_object *stream(uint64_t value) { return value == TRACE_NO_STREAM ? NULL : hex(value); }

static json_object *seconds(uint64_t microseconds) {
    double value = (double)microseconds / 1e6;
    return json_object_new_double_s(value, phrase("%.6f", value));
}

static json_object *moment(const struct context *context, uint64_t time_us) {
    return seconds(scene_time_us(context->scene, context->process, time_us));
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
static void set_request(json_object *object, const struct context *context, uint64_t bytes,
                        struct trace_site site, bool maybe_rounded) {
    struct catalog *catalog = context->process->catalog;
    const struct shape *shape = catalog_shape(catalog, site.shape);
    json_object *sizes = shape ? json_object_new_array() : NULL;
    for (size_t i = 0; shape && i < shape->rank; i++)
        append(sizes, number(shape->sizes[i]));
    set(object, "bytes", json_object_new_uint64(bytes));
    set(object, "requested", number(shape || maybe_rounded ? wanted_bytes(catalog, site) : bytes));
    set(object, "shape", sizes);
    set(object, "dtype", text(shape ? shape->dtype : NULL));
    set(object, "op", NULL);
    set(object, "stack", stack_array(catalog_stack(catalog, site)));
    if (context->options.native)
        set(object, "native_stack", stack_array(catalog_native_stack(catalog, site.native_stack)));
}

static bool pins_are_rounded(const struct context *context) {
    return catalog_has_module(context->process->catalog, "/libtorch");
}

static const char *memory_name(enum trace_memory memory) {
    return memory == MEMORY_DEVICE      ? "device"
           : memory == MEMORY_PINNED    ? "pinned"
           : memory == MEMORY_ADDRESSES ? "address-space"
                                        : NULL;
}

static json_object *refusal_object(struct context context, const struct refusal *refusal) {
    static const char *const outcomes[] = {[REFUSAL_OPEN] = "open",
                                           [REFUSAL_RECOVERED] = "recovered",
                                           [REFUSAL_RAISED] = "raised",
                                           [REFUSAL_FATAL] = "fatal",
                                           [REFUSAL_LAST] = "last"};
    if (!refusal)
        return NULL;
    context.process = refusal->process;
    bool is_pin = refusal->memory == MEMORY_PINNED;
    json_object *object = json_object_new_object();
    set(object, "pid", number(refusal->process->start.header.pid));
    set(object, "thread", nonzero(refusal->origin.thread));
    set(object, "time", moment(&context, refusal->time_us));
    set(object, "outcome", text(outcomes[refusal->outcome]));
    set(object, "api", text(refusal_api_name(refusal)));
    set(object, "memory", text(memory_name(refusal->memory)));
    set(object, "device", is_pin ? NULL : ordinal(refusal->origin.device));
    set(object, "stream", stream(refusal->origin.stream));
    set(object, "pool", NULL);
    set_request(object, &context, refusal->bytes, refusal->site,
                refusal->from_pool || (is_pin && pins_are_rounded(&context)));
    return object;
}

static json_object *block_object(const struct context *context, const struct allocation *block) {
    json_object *object = json_object_new_object();
    set(object, "address", block->address ? hex(block->address) : NULL);
    set(object, "pooled", json_object_new_boolean(block->pooled));
    set(object, "thread", nonzero(block->thread));
    set(object, "stream", stream(block->stream));
    set(object, "time", moment(context, block->time_us));
    set(object, "name", NULL);
    set(object, "role", NULL);
    set_request(object, context, block->bytes, block->site,
                block->pooled || (block->where == ON_HOST && pins_are_rounded(context)));
    return object;
}

static json_object *timeline_object(const struct context *context,
                                    const struct timeline *timeline) {
    json_object *object = json_object_new_object(), *points = json_object_new_array();
    for (size_t i = 0; i < TIMELINE_POINTS; i++)
        append(points, number(timeline->highest[i]));
    set(object, "start", moment(context, timeline->start_us));
    set(object, "end", moment(context, timeline->end_us));
    set(object, "peak", number(timeline->peak));
    set(object, "peak_time", timeline->peak ? moment(context, timeline->peak_us) : NULL);
    set(object, "points", points);
    return object;
}

static void set_contents(json_object *object, const struct context *context,
                         const struct holdings *holdings) {
    json_object *timelines = json_object_new_object();
    set(timelines, "held", timeline_object(context, &holdings->usage->held));
    set(timelines, "tensors",
        holdings->has_pool ? timeline_object(context, &holdings->usage->tensors) : NULL);
    set(object, "timeline", timelines);

    json_object *lines = json_object_new_array(), *live = json_object_new_array();
    for (guint i = 0; i < report_rows(context->options, holdings->lines->len); i++) {
        const struct source_line_total *total =
            &g_array_index(holdings->lines, struct source_line_total, i);
        json_object *line = json_object_new_object();
        set(line, "bytes", number(total->bytes));
        set(line, "count", number(total->count));
        set(line, "user", frame_object(total->place.user));
        set(line, "library", frame_object(total->place.library));
        append(lines, line);
    }
    for (guint i = 0; i < report_rows(context->options, holdings->live->len); i++)
        append(live, block_object(context, holdings->live->pdata[i]));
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
    set(object, "other_processes", NULL);
    set(object, "free", number(ledger->free));
    return object;
}

static json_object *fragmentation_object(const struct context *context, const struct pool *pool) {
    json_object *object = json_object_new_object(), *segments = json_object_new_array();
    for (guint i = 0; i < report_rows(context->options, pool->stranding->len); i++) {
        const struct segment *segment = &g_array_index(pool->stranding, struct segment, i);
        json_object *entry = json_object_new_object();
        set(entry, "address", hex(segment->address));
        set(entry, "bytes", number(segment->bytes));
        set(entry, "stream", stream(segment->stream));
        set(entry, "pool", NULL);
        set(entry, "stranded", number(segment->stranded));
        set(entry, "largest_hole", number(segment->largest_hole));
        set(entry, "block_count", number(segment->block_count));
        set(entry, "largest_block", block_object(context, segment->largest_block));
        append(segments, entry);
    }
    set(object, "largest_hole", number(pool->largest_hole));
    set(object, "stranded", number(pool->stranded));
    set(object, "segment_count", number(pool->stranding->len));
    set(object, "segments", segments);
    return object;
}

static json_object *device_object(const struct context *context, const struct holdings *device) {
    json_object *object = json_object_new_object();
    set(object, "ordinal", ordinal(device->where));
    set(object, "name", text(device->card->name));
    set(object, "uuid", text(device->card->uuid));
    set(object, "capacity", nonzero(device->card->capacity));
    set(object, "overcommitted", number(device->ledger.overcommitted));
    set(object, "managed", NULL);
    set(object, "reserved", number(device->pool.reserved));
    set(object, "ledger", ledger_object(&device->ledger));
    set(object, "sample_time",
        device->usage->sampled ? moment(context, device->usage->sample_us) : NULL);
    set(object, "fragmentation", fragmentation_object(context, &device->pool));
    set_contents(object, context, device);
    return object;
}

static void set_ending(json_object *object, const struct process *process) {
    const struct trace_header *header = &process->start.header;
    bool exited = header->ending == ENDING_EXITED, aborted = header->ending == ENDING_ABORTED;
    set(object, "ended",
        text(exited             ? "exited"
             : aborted          ? "killed"
             : process->running ? "running"
                                : "unknown"));
    set(object, "exit_status", exited ? number(header->exit_status) : NULL);
    set(object, "signal", aborted ? number(SIGABRT) : NULL);
    set(object, "partial", json_object_new_boolean(process_is_partial(process)));
}

static json_object *process_object(struct context context, const struct process_state *state) {
    const struct process *process = context.process = state->process;
    json_object *object = json_object_new_object();
    guint64 rank = UNKNOWN_BYTES;
    g_ascii_string_to_unsigned(catalog_fact(process->catalog, "RANK") ?: "", 10, 0, G_MAXINT32,
                               &rank, NULL);
    set(object, "host", text(catalog_fact(process->catalog, "host")));
    set(object, "pid", number(process->start.header.pid));
    set(object, "rank", number(rank));
    set(object, "command", text(catalog_fact(process->catalog, "command")));
    set(object, "python", text(catalog_fact(process->catalog, "python")));
    set(object, "torch", text(catalog_fact(process->catalog, "torch")));
    set(object, "wsl", json_object_new_boolean(catalog_fact(process->catalog, "wsl") != NULL));
    set_ending(object, process);

    g_autoptr(GPtrArray) handled = g_ptr_array_new();
    for (guint i = 0; i < process->refusals->len; i++)
        if (!refusal_is_failure(process->refusals->pdata[i]))
            g_ptr_array_add(handled, process->refusals->pdata[i]);
    json_object *refusals = json_object_new_array();
    for (guint i = handled->len - report_rows(context.options, handled->len); i < handled->len; i++)
        append(refusals, refusal_object(context, handled->pdata[i]));
    set(object, "refusal_count", number(handled->len));
    set(object, "refusals", refusals);

    json_object *pinned = json_object_new_object(), *devices = json_object_new_array();
    set(pinned, "bytes", number(state->pinned->usage->owned));
    set(pinned, "rounding", number(state->pinned->rounding));
    set_contents(pinned, &context, state->pinned);
    for (guint i = 0; i < state->devices->len; i++)
        append(devices, device_object(&context, state->devices->pdata[i]));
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

char *report_json(const struct scene *scene, struct report_options options) {
    static const char *const moments[] = {
        [AT_FAILURE] = "failure", [AT_PEAK] = "peak", [AT_END] = "end", [AT_TIME] = "time"};
    struct context context = {scene, options, NULL};
    json_object *failures = json_object_new_array(), *processes = json_object_new_array();
    for (guint i = 0; i < scene->run->failures->len; i++)
        append(failures, refusal_object(context, scene->run->failures->pdata[i]));
    for (guint i = 0; i < scene->states->len; i++)
        append(processes, process_object(context, scene->states->pdata[i]));
    g_autoptr(GPtrArray) caveats = caveats_for(scene);

    json_object *report = json_object_new_object();
    set(report, "schema", number(SCHEMA));
    set(report, "at", text(moments[scene->kind]));
    set(report, "time", seconds(scene->time_us));
    set(report, "failure", refusal_object(context, scene->failure));
    set(report, "failures", failures);
    set(report, "findings", findings_array(scene));
    set(report, "notes", sentences(caveats));
    set(report, "processes", processes);
    int style = JSON_C_TO_STRING_PRETTY | JSON_C_TO_STRING_SPACED | JSON_C_TO_STRING_NOSLASHESCAPE;
    char *written = g_strconcat(json_object_to_json_string_ext(report, style), "\n", NULL);
    json_object_put(report);
    return written;
}
