#include "output/json/json.h"

#include "diagnosis/caveats.h"
#include "measure/headroom.h"
#include "output/json/ending.h"
#include "output/json/findings.h"
#include "output/json/memory.h"
#include "output/json/program.h"
#include "scene/cards.h"
#include "trace/api_names.h"

enum { SCHEMA = 1 };

static json_object *refusal_object(struct scope scope, const struct refusal *refusal) {
    static const char *const outcomes[] = {
        [REFUSAL_OPEN] = "open",   [REFUSAL_RECOVERED] = "recovered", [REFUSAL_RAISED] = "raised",
        [REFUSAL_FATAL] = "fatal", [REFUSAL_LAST] = "last",           [REFUSAL_KILLED] = "killed"};
    if (!refusal)
        return NULL;
    scope.process = refusal->process;
    json_object *object = json_object_new_object();
    set(object, "pid", number(refusal->process->header.pid));
    set(object, "thread", nonzero(refusal->origin.thread));
    set(object, "time", moment(&scope, refusal->time_us));
    set(object, "outcome", text(outcomes[refusal->outcome]));
    set(object, "api", text(refusal_api_name(refusal)));
    set(object, "code", refusal->function ? number(refusal->status) : NULL);
    set(object, "raised_as", text(refusal->disguise ?: refusal->words));
    set(object, "memory", text(memory_name(refusal->memory)));
    set(object, "device", ordinal(refusal_where(refusal)));
    set(object, "stream", stream(refusal->origin.stream));
    set(object, "pool", NULL);
    set_pool(object, refusal->pool);
    set_request(object, &scope, refusal->bytes, refusal->site, refusal->pool != NULL,
                refusal->memory == MEMORY_PINNED);
    return object;
}

static void set_how_it_stands(json_object *object, const struct scope *scope) {
    const struct process *process = scope->process;
    set_ending(object, process, process->running, process == scope->scene->killed);
    set(object, "detail_from",
        process->dropped_until_us ? moment(scope, process->dropped_until_us) : NULL);
    set(object, "dropped_failures", number(process->dropped_failures));
    set(object, "outran_compaction", boolean(process->outran_compaction));

    json_object *calls = set_array(object, "in_flight");
    FOR_EACH(const struct unreturned_call, unreturned, process->in_flight) {
        const struct trace_call *call = &unreturned->call;
        json_object *entry = append_object(calls);
        set(entry, "api",
            text(process_call_name(process, call->site.native_stack, trace_api_name(call->api))));
        set(entry, "thread", nonzero(unreturned->origin.thread));
        set(entry, "time", moment(scope, unreturned->time_us));
        set(entry, "memory", text(memory_name(call->memory)));
        set(entry, "address", call->address ? hex(call->address) : NULL);
        set_request(entry, scope, call->bytes, call->site, false, call->memory == MEMORY_PINNED);
    }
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
        host->oom_kills == HOST_UNKNOWN
            ? NULL
            : number(host->oom_kills - MIN(host->oom_kills, state->process->first_host.oom_kills) +
                     process_oom_kills(state->process)));
    set(object, "shared_total", nonzero(host->shared_total));
    set(object, "shared_used", host->shared_total ? number(host->shared_used) : NULL);
    set(object, "resident", nonzero(host->resident));
    set(object, "address_space_limit", whole_number(catalog_fact(catalog, "address_space_limit")));
    set(object, "locked_memory_limit", whole_number(catalog_fact(catalog, "locked_memory_limit")));
    return object;
}

static void set_process(json_object *object, struct scope scope,
                        const struct process_state *state) {
    const struct process *process = scope.process = state->process;
    set(object, "host", text(catalog_fact(process->catalog, "host")));
    set(object, "pid", number(process->header.pid));
    set(object, "rank", whole_number(process_rank(process)));
    set(object, "phase", text(state->memory->phase));
    set(object, "host_memory", host_object(state));
    set(object, "error", error_object(&scope));
    set(object, "command", text(catalog_fact(process->catalog, "command")));
    set(object, "python", text(catalog_fact(process->catalog, "python")));
    set(object, "torch", text(catalog_fact(process->catalog, "torch")));
    set(object, "wsl", boolean(catalog_fact(process->catalog, "wsl") != NULL));
    set_how_it_stands(object, &scope);

    g_autoptr(GPtrArray) handled = g_ptr_array_new();
    FOR_EACH(struct refusal, refusal, process->refusals)
        if (!refusal_is_failure(refusal))
            g_ptr_array_add(handled, refusal);
    set(object, "refusal_count", number(handled->len));
    json_object *refusals = set_array(object, "refusals");
    for (guint i = handled->len - report_rows(scope.options, handled->len); i < handled->len; i++)
        append(refusals, refusal_object(scope, handled->pdata[i]));

    json_object *pinned = set_object(object, "pinned"), *devices = set_array(object, "devices");
    set(pinned, "bytes", number(usage_footprint(state->pinned->usage)));
    set(pinned, "rounding", number(state->pinned->rounding));
    set_contents(pinned, &scope, state->pinned);
    FOR_EACH(const struct inventory, device, state->devices)
        set_device(append_object(devices), &scope, device);
}

static void set_card(json_object *card, const GArray *users) {
    const struct card_user *first = &g_array_index(users, struct card_user, 0);
    set(card, "uuid", text(first->device->card->uuid));
    set(card, "host", text(catalog_fact(first->process->catalog, "host")));
    json_object *processes = set_array(card, "processes");
    FOR_EACH(const struct card_user, user, users) {
        json_object *entry = append_object(processes);
        set(entry, "pid", number(user->process->header.pid));
        set(entry, "ordinal", ordinal(user->device->where));
        set(entry, "bytes", number(usage_footprint(user->device->usage)));
    }
}

/* Null unless nothing failed. */
static json_object *headroom_array(const struct scene *scene) {
    g_autoptr(GArray) all = headroom_of(scene);
    json_object *array = all ? json_object_new_array() : NULL;
    for (guint i = 0; all && i < all->len; i++) {
        const struct headroom *headroom = &g_array_index(all, struct headroom, i);
        const struct process *process = headroom->process;
        json_object *object = append_object(array);
        set(object, "host", text(catalog_fact(process->catalog, "host")));
        set(object, "pid", number(process->header.pid));
        set(object, "device", ordinal(headroom->ordinal));
        set(object, "capacity", nonzero(headroom->capacity));
        set(object, "peak", number(headroom->peak));
        set(object, "peak_time", seconds(scene_time_us(scene, process, headroom->peak_us)));
        set(object, "headroom", number(headroom->bytes));
        set(object, "headroom_time", seconds(scene_time_us(scene, process, headroom->time_us)));
        set(object, "cap", nonzero(headroom->cap));
        set(object, "stranded", number(headroom->stranded));
        set(object, "overcommitted", number(headroom->overcommitted));
        set(object, "sharers", number(headroom->sharers));
    }
    return array;
}

static void set_head_count(json_object *report, const struct run *run) {
    struct head_count count = run_head_count(run);
    set(report, "process_count", number(count.processes));
    set(report, "failed_process_count", number(count.failed));
    json_object *traces = set_array(report, "left_out");
    FOR_EACH(const struct left_out, entry, run->left_out) {
        json_object *object = append_object(traces);
        set(object, "path", text(entry->path));
        set(object, "reason", text(entry->reason));
        set(object, "pid", nonzero(entry->pid));
        set(object, "failed",
            entry->was_read || entry->has_failed ? boolean(entry->has_failed) : NULL);
    }
}

char *report_json(const struct diagnosis *diagnosis, struct report_options options) {
    STRINGS_SCOPE;
    const struct scene *scene = diagnosis->scene;
    struct scope scope = {scene, options, NULL};
    g_autoptr(GPtrArray) caveats = caveats_for(scene);
    g_autoptr(GPtrArray) users_by_card = cards_of(scene);

    json_object *report = json_object_new_object();
    set(report, "schema", number(SCHEMA));
    set(report, "at", text(moment_name(scene->kind)));
    set(report, "time", seconds(scene->time_us));
    set(report, "simulated", boolean(run_is_simulated(scene->run)));
    set(report, "failure", refusal_object(scope, scene->failure));
    json_object *failures = set_array(report, "failures"),
                *findings = set_array(report, "findings");
    FOR_EACH(const struct refusal, failure, scene->run->failures)
        append(failures, refusal_object(scope, failure));
    FOR_EACH(const struct finding, finding, diagnosis->findings)
        append_finding(findings, finding);
    set(report, "stage", stage_object(diagnosis));
    set(report, "program", program_object(diagnosis));
    set(report, "owners", owners_array(diagnosis, options));
    set(report, "repetitions", repetitions_object(diagnosis));
    set(report, "notes", sentences(caveats));
    set(report, "headroom", headroom_array(scene));
    set_head_count(report, scene->run);
    json_object *cards = set_array(report, "cards"), *processes = set_array(report, "processes");
    FOR_EACH(const GArray, users, users_by_card)
        set_card(append_object(cards), users);
    FOR_EACH(const struct process_state, state, scene->states)
        set_process(append_object(processes), scope, state);
    return json_document(report);
}
