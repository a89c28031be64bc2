#include "html/glossary.h"

#include "report/json_values.h"

#include <string.h>

struct list {
    json_object *entries;
    GHashTable *numbers; /* by an entry's text, so that ranks share theirs */
};

struct glossary {
    struct list frames, stacks, kinds, groups[GROUPINGS];
    GHashTable *stack_numbers; /* by the catalog's stack */
    GHashTable *known_kinds;   /* struct kind, by the bytes of struct kind_key */
};

/* Its text is interned, and it has no padding. */
struct kind_key {
    const struct process *process;
    const char *name;
    struct trace_site site;
    uint16_t pooled, managed;
};

static struct list list_new(void) {
    return (struct list){json_object_new_array(),
                         g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
}

/* Takes over `entry`. */
static guint list_number(struct list *list, json_object *entry) {
    const char *written = json_object_to_json_string_ext(entry, JSON_C_TO_STRING_PLAIN);
    void *known = NULL;
    if (g_hash_table_lookup_extended(list->numbers, written, NULL, &known)) {
        json_object_put(entry);
        return GPOINTER_TO_UINT(known);
    }
    guint next = g_hash_table_size(list->numbers);
    g_hash_table_insert(list->numbers, g_strdup(written), GUINT_TO_POINTER(next));
    append(list->entries, entry);
    return next;
}

static void list_finish(struct list *list, json_object *data, const char *name) {
    set(data, name, list->entries);
    g_hash_table_unref(list->numbers);
}

struct glossary *glossary_new(void) {
    struct glossary *glossary = g_new(struct glossary, 1);
    *glossary = (struct glossary){
        list_new(),
        list_new(),
        list_new(),
        {list_new(), list_new()},
        g_hash_table_new(NULL, NULL),
        g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, g_free)};
    return glossary;
}

void glossary_finish(struct glossary *glossary, json_object *data) {
    list_finish(&glossary->frames, data, "frames");
    list_finish(&glossary->stacks, data, "stacks");
    list_finish(&glossary->kinds, data, "kinds");
    list_finish(&glossary->groups[BY_LINE], data, "lines");
    list_finish(&glossary->groups[BY_ROLE], data, "roles");
    g_hash_table_unref(glossary->stack_numbers);
    g_hash_table_unref(glossary->known_kinds);
    g_free(glossary);
}

guint glossary_group_count(const struct glossary *glossary, enum grouping grouping) {
    return g_hash_table_size(glossary->groups[grouping].numbers);
}

static const char *path_of(const struct frame *frame) {
    return frame ? frame->file ?: frame->module : NULL;
}

guint glossary_stack(struct glossary *glossary, struct catalog *catalog, const GArray *stack) {
    static const char *const owners[] = {
        [OWNER_USER] = "user", [OWNER_LIBRARY] = "library", [OWNER_FRAMEWORK] = "framework"};
    void *known = NULL;
    if (g_hash_table_lookup_extended(glossary->stack_numbers, stack, NULL, &known))
        return GPOINTER_TO_UINT(known);
    json_object *frames = json_object_new_array();
    for (guint i = 0; i < stack->len; i++) {
        const struct frame *frame = &g_array_index(stack, struct frame, i);
        json_object *entry = json_object_new_object();
        set(entry, "label", text(phrase_frame(frame)));
        set(entry, "function", text(frame->file ? frame->function : NULL));
        set(entry, "path", text(path_of(frame)));
        set(entry, "owner", text(owners[owner_of_frame(catalog, stack, i)]));
        append(frames, number(list_number(&glossary->frames, entry)));
    }
    guint result = list_number(&glossary->stacks, frames);
    g_hash_table_insert(glossary->stack_numbers, (void *)stack, GUINT_TO_POINTER(result));
    return result;
}

/* The paths tell apart two files of one name. */
static guint line_number(struct glossary *glossary, struct place place) {
    json_object *entry = json_object_new_object();
    set(entry, "label", text(phrase_place(place)));
    set(entry, "user", text(path_of(place.user)));
    set(entry, "library", text(path_of(place.library)));
    return list_number(&glossary->groups[BY_LINE], entry);
}

static guint role_number(struct glossary *glossary, const char *role) {
    json_object *entry = json_object_new_object();
    set(entry, "label", text(role));
    return list_number(&glossary->groups[BY_ROLE], entry);
}

static struct kind *kind_new(struct glossary *glossary, const struct kind_key *key) {
    struct catalog *catalog = key->process->catalog;
    const GArray *stack = catalog_stack(catalog, key->site);
    struct kind *kind = g_new(struct kind, 1);
    kind->groups[BY_LINE] = line_number(glossary, place_of(catalog, stack));
    kind->groups[BY_ROLE] = role_number(glossary, "unknown");
    json_object *entry = json_object_new_object();
    set(entry, "line", number(kind->groups[BY_LINE]));
    set(entry, "role", number(kind->groups[BY_ROLE]));
    set(entry, "stack", number(glossary_stack(glossary, catalog, stack)));
    set(entry, "shape", text(phrase_shape(catalog_shape(catalog, key->site.shape))));
    set(entry, "name", text(key->name));
    set(entry, "pooled", json_object_new_boolean(key->pooled));
    set(entry, "managed", json_object_new_boolean(key->managed));
    set(entry, "library",
        key->pooled ? NULL
                    : text(library_in(catalog_native_stack(catalog, key->site.native_stack))));
    kind->number = list_number(&glossary->kinds, entry);
    return kind;
}

const struct kind *glossary_kind(struct glossary *glossary, const struct process_state *state,
                                 const struct allocation *allocation) {
    struct kind_key key = {state->process, allocation->name, allocation->site, allocation->pooled,
                           allocation->managed};
    g_autoptr(GBytes) bytes = g_bytes_new(&key, sizeof key);
    struct kind *kind = g_hash_table_lookup(glossary->known_kinds, bytes);
    if (!kind) {
        kind = kind_new(glossary, &key);
        g_hash_table_insert(glossary->known_kinds, g_steal_pointer(&bytes), kind);
    }
    return kind;
}
