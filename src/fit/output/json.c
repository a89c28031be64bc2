#include "fit/output/json.h"

#include "fit/output/parts.h"
#include "output/json_values.h"

enum { SCHEMA = 1 };

/* A value that is typed as a JSON number is given as one. */
static json_object *value_of(const struct trial *trial) {
    bool is_number = trial->value && g_regex_match_simple("^(0|[1-9][0-9]{0,17})(\\.[0-9]+)?$",
                                                          trial->value, G_REGEX_RAW, 0);
    return is_number ? json_tokener_parse(trial->value) : text(trial->value);
}

static void set_doubts(json_object *list, const GArray *doubts) {
    FOR_EACH(const struct doubt, doubt, doubts) {
        json_object *object = append_object(list);
        set(object, "kind", text(doubt->kind));
        set(object, "text", text(doubt->text));
        set(object, "grave", boolean(doubt->is_grave));
        set(object, "file", text(doubt->file));
        set(object, "line", nonzero(doubt->line));
        set(object, "bytes", nonzero(doubt->bytes_at_stake));
    }
}

static void set_figures(json_object *object, const struct trial *trial) {
    const struct judgement *judgement = &trial->judgement;
    const struct need *need = &judgement->need;
    set(object, "verdict", text(verdict_name(judgement->verdict)));
    set(object, "error", text(judgement->error));
    set(object, "needs", nonzero(need->bytes));
    set(object, "needs_is_whole", boolean(judgement->is_whole));
    set(object, "peak_allocated", need->has_pool ? number(need->peak_allocated) : NULL);
    set(object, "peak_reserved", need->has_pool ? number(need->peak_reserved) : NULL);
    set(object, "ending", text(judgement->how_it_ended));
    set(object, "seconds", seconds((uint64_t)trial->length_us));
    set(object, "run", text(trial->folder));
    set_doubts(set_array(object, "doubts"), judgement->doubts);
}

static json_object *peak_object(const struct need *need, const struct process_notes *told) {
    if (!need->bytes)
        return NULL;
    json_object *object = json_object_new_object();
    set(object, "pid", number(need->pid));
    set(object, "device", ordinal(need->device));
    set(object, "stage", text(told ? stage_at(told, need->peak.time_ns) : NULL));
    json_object *sizes = set_object(object, "parts");
    g_autoptr(GArray) parts = parts_of(need);
    FOR_EACH(const struct part, part, parts)
        set(sizes, part->key, number(part->bytes));
    return object;
}

char *answer_json(const struct answer *answer) {
    const struct trial *chosen = answer->chosen;
    const struct judgement *judgement = &chosen->judgement;
    const struct need *need = &judgement->need;
    const struct process_notes *told = notes_of(chosen->evidence.notes, need->pid);
    const struct gpu_model *smallest =
        judgement->is_whole && need->bytes ? smallest_model_for(need, &answer->job->gpu) : NULL;
    const struct gpu_model *gpu = &answer->job->gpu;
    json_object *root = json_object_new_object();
    set(root, "schema", number(SCHEMA));
    set(root, "simulated", boolean(true));
    set(root, "gpu", text(gpu->key ?: phrase_bytes(gpu->capacity)));
    set(root, "gpus", number(answer->job->gpu_count));
    set(root, "capacity", number(gpu->capacity));
    set_figures(root, chosen);
    set(root, "smallest_gpu", text(smallest ? smallest->key : NULL));
    set(root, "peak", peak_object(need, told));
    set(root, "pinned", number(need->pinned));
    set(root, "stages_seen", told ? sentences(told->seen) : json_object_new_array());
    set(root, "stages_missed", told ? sentences(told->missed) : json_object_new_array());
    set(root, "turned_off", sentences(chosen->evidence.notes->blocked));
    set(root, "files_protected", boolean(chosen->evidence.outcome.files_are_safe));
    set(root, "remarks", sentences(chosen->evidence.outcome.remarks));
    set(root, "searched", text(answer->candidates->name));
    set(root, "best", judgement->verdict == FITS ? value_of(chosen) : NULL);
    json_object *trials = set_array(root, "trials");
    FOR_EACH(const struct trial, trial, answer->trials) {
        json_object *object = append_object(trials);
        set(object, "value", value_of(trial));
        set_figures(object, trial);
    }
    return json_document(root);
}

char *gpu_models_json(void) {
    json_object *root = json_object_new_object();
    set(root, "schema", number(SCHEMA));
    json_object *list = set_array(root, "gpus");
    for (const struct gpu_model *gpu = gpu_models; gpu < gpu_models + gpu_model_count; gpu++) {
        json_object *object = append_object(list);
        set(object, "gpu", text(gpu->key));
        set(object, "name", text(gpu->driver_name));
        set(object, "capacity", number(gpu->capacity));
        set(object, "capability", text(gpu->capability));
        set(object, "multiprocessors", number(gpu->multiprocessors));
        set(object, "context", number(gpu->context));
        set(object, "context_is_measured", boolean(gpu->is_context_measured));
    }
    return json_document(root);
}
