#include "fit/notes.h"

#include "base/for_each.h"
#include "base/strings.h"

#include <json-c/json.h>
#include <string.h>

static void process_notes_free(void *data) {
    struct process_notes *process = data;
    g_array_unref(process->stages);
    g_ptr_array_unref(process->seen);
    g_ptr_array_unref(process->unsettled);
    g_ptr_array_unref(process->missed);
    g_free(process);
}

struct notes *notes_create(const char *path) {
    FILE *file = fopen(path, "w+xe");
    if (!file)
        return NULL;
    struct notes *notes = g_new(struct notes, 1);
    *notes = (struct notes){.file = file,
                            .processes = g_ptr_array_new_with_free_func(process_notes_free),
                            .allowances = g_array_new(false, false, sizeof(struct allowance)),
                            .doubts = g_array_new(false, false, sizeof(struct doubt)),
                            .blocked = g_ptr_array_new(),
                            .settings_taken = g_ptr_array_new(),
                            .suggestions = g_hash_table_new(g_str_hash, g_str_equal)};
    return notes;
}

void notes_free(struct notes *notes) {
    (void)fclose(notes->file);
    g_ptr_array_unref(notes->processes);
    g_array_unref(notes->allowances);
    g_array_unref(notes->doubts);
    g_ptr_array_unref(notes->blocked);
    g_ptr_array_unref(notes->settings_taken);
    g_hash_table_unref(notes->suggestions);
    g_free(notes);
}

static const char *text_in(json_object *note, const char *key) {
    return intern(json_object_get_string(json_object_object_get(note, key)));
}

static uint64_t number_in(json_object *note, const char *key) {
    return json_object_get_uint64(json_object_object_get(note, key));
}

static void add_once(GPtrArray *texts, const char *text) {
    if (text && !g_ptr_array_find(texts, text, NULL))
        g_ptr_array_add(texts, (void *)text);
}

static void replace_texts(GPtrArray *texts, json_object *note, const char *key) {
    json_object *list = json_object_object_get(note, key);
    size_t count = json_object_is_type(list, json_type_array) ? json_object_array_length(list) : 0;
    g_ptr_array_set_size(texts, 0);
    for (size_t i = 0; i < count; i++)
        add_once(texts, intern(json_object_get_string(json_object_array_get_idx(list, i))));
}

const struct process_notes *notes_of(const struct notes *notes, uint32_t pid) {
    FOR_EACH(const struct process_notes, process, notes->processes)
        if (process->pid == pid)
            return process;
    return NULL;
}

static struct process_notes *author_of(struct notes *notes, json_object *note) {
    uint32_t pid = (uint32_t)number_in(note, "pid");
    struct process_notes *process = (struct process_notes *)notes_of(notes, pid);
    if (process)
        return process;
    process = g_new(struct process_notes, 1);
    *process = (struct process_notes){.pid = pid,
                                      .stages = g_array_new(false, false, sizeof(struct stage)),
                                      .seen = g_ptr_array_new(),
                                      .unsettled = g_ptr_array_new(),
                                      .missed = g_ptr_array_new()};
    g_ptr_array_add(notes->processes, process);
    return process;
}

static void take_progress(struct notes *notes, json_object *note) {
    struct process_notes *process = author_of(notes, note);
    struct stage stage = {text_in(note, "stage"), number_in(note, "time_ns")};
    g_array_append_val(process->stages, stage);
    replace_texts(process->seen, note, "seen");
    replace_texts(process->unsettled, note, "unsettled");
    replace_texts(process->missed, note, "missed");
    if (stage.start_ns >= notes->latest_stage.start_ns)
        notes->latest_stage = stage;
}

static void take_allowance(struct notes *notes, json_object *note) {
    struct allowance allowance = {text_in(note, "text") ?: "a library", number_in(note, "bytes")};
    FOR_EACH(struct allowance, known, notes->allowances)
        if (known->what == allowance.what) {
            known->bytes = MAX(known->bytes, allowance.bytes);
            return;
        }
    g_array_append_val(notes->allowances, allowance);
}

/* Each rank has the same doubts. */
static void take_doubt(struct notes *notes, json_object *note) {
    struct doubt doubt = {.kind = "guess",
                          .text = text_in(note, "text") ?: "",
                          .file = text_in(note, "file"),
                          .line = (unsigned)number_in(note, "line"),
                          .bytes_at_stake = number_in(note, "bytes"),
                          .is_grave =
                              json_object_get_boolean(json_object_object_get(note, "grave"))};
    FOR_EACH(struct doubt, known, notes->doubts)
        if (known->text == doubt.text && known->file == doubt.file && known->line == doubt.line) {
            known->bytes_at_stake = MAX(known->bytes_at_stake, doubt.bytes_at_stake);
            known->is_grave |= doubt.is_grave;
            return;
        }
    g_array_append_val(notes->doubts, doubt);
}

static void take(struct notes *notes, json_object *note) {
    const char *kind = text_in(note, "kind") ?: "";
    if (strcmp(kind, "progress") == 0)
        take_progress(notes, note);
    else if (strcmp(kind, "allowance") == 0)
        take_allowance(notes, note);
    else if (strcmp(kind, "doubt") == 0)
        take_doubt(notes, note);
    else if (strcmp(kind, "values") == 0)
        author_of(notes, note)->computes_values = true;
    else if (strcmp(kind, "blocked") == 0)
        add_once(notes->blocked, text_in(note, "text"));
    else if (strcmp(kind, "setting") == 0)
        add_once(notes->settings_taken, text_in(note, "name"));
    else if (strcmp(kind, "near-setting") == 0)
        g_hash_table_insert(notes->suggestions, (void *)(text_in(note, "name") ?: ""),
                            (void *)text_in(note, "suggestion"));
    else if (strcmp(kind, "unsupported") == 0)
        notes->unsupported = notes->unsupported ?: text_in(note, "text");
    else if (strcmp(kind, "wrong-setting") == 0)
        notes->wrong_setting = notes->wrong_setting ?: text_in(note, "text");
}

void notes_catch_up(struct notes *notes) {
    g_autofree char *line = NULL;
    size_t room = 0;
    for (ssize_t length = 0; (length = getline(&line, &room, notes->file)) > 0;) {
        if (line[length - 1] != '\n') { /* it is still being written */
            (void)fseek(notes->file, -length, SEEK_CUR);
            break;
        }
        json_object *note = json_tokener_parse(line);
        take(notes, note);
        json_object_put(note);
    }
    clearerr(notes->file);
}

bool has_settled(const struct process_notes *process) {
    return process && process->stages->len && process->unsettled->len == 0;
}

const char *stage_at(const struct process_notes *process, uint64_t time_ns) {
    const char *name = NULL;
    FOR_EACH(const struct stage, stage, process->stages)
        if (stage->start_ns <= time_ns)
            name = stage->name;
    return name;
}
