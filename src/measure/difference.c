#include "measure/difference.h"

#include "base/numbers.h"

#include <inttypes.h>
#include <string.h>

/* Two runs are rarely of the very same files. Each rule takes what the earlier ones left. */
enum grouping_rule {
    SAME_PLACE,
    SAME_CODE_AND_NUMBER, /* in another folder */
    SAME_CODE,            /* in a function that has moved within its file */
    SAME_NUMBER,          /* in a function that was edited */
    RULE_COUNT,
};

static const char *base_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

static void add_to_key(GString *key, const struct frame *frame, enum grouping_rule rule) {
    if (frame) {
        const char *path = frame->file ?: frame->binary ?: "";
        g_string_append_printf(key, "%s\n%s\n%" PRId64 " %u %" PRIu64,
                               rule == SAME_PLACE ? path : base_name(path), frame->function ?: "",
                               (int64_t)frame->line - (rule == SAME_CODE ? frame->first_line : 0),
                               rule == SAME_NUMBER ? 0 : frame->code_hash,
                               frame->function ? 0 : frame->address);
    }
    g_string_append_c(key, '\n');
}

static char *key_of(struct place place, bool is_pinned, enum grouping_rule rule) {
    GString *key = g_string_new(is_pinned ? "pinned\n" : "\n");
    add_to_key(key, place.user, rule);
    add_to_key(key, place.library, rule);
    return g_string_free(key, false);
}

static GHashTable *table_by_text(void) {
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
}

static void add_lines(GPtrArray *lines, GHashTable *by_key, enum side side,
                      const struct process_state *state, const struct inventory *inventory) {
    struct catalog *catalog = state->process->catalog;
    g_autoptr(GHashTable) by_stack = g_hash_table_new(NULL, NULL);
    FOR_EACH(const struct allocation, allocation, inventory->live) {
        const GArray *stack = catalog_stack(catalog, allocation->site);
        struct line_change *line = g_hash_table_lookup(by_stack, stack);
        if (!line) {
            struct place place = place_of(catalog, stack);
            char *key = key_of(place, inventory->where == ON_HOST, SAME_PLACE);
            line = g_hash_table_lookup(by_key, key);
            if (!line) {
                line = g_new0(struct line_change, 1);
                line->is_pinned = inventory->where == ON_HOST;
                line->place[side] = place;
                g_ptr_array_add(lines, line);
            }
            g_hash_table_insert(by_key, key, line);
            g_hash_table_insert(by_stack, (void *)stack, line);
        }
        line->change.bytes[side] += allocation->bytes;
        line->change.count[side]++;
        if (!line->largest[side] || allocation->bytes > line->largest[side]->bytes) {
            line->largest[side] = allocation;
            line->state[side] = state;
        }
    }
}

static GPtrArray *lines_of(const struct scene *scene, enum side side) {
    GPtrArray *lines = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) by_key = table_by_text();
    FOR_EACH(const struct process_state, state, scene->states) {
        for (guint j = 0; j < state->devices->len; j++)
            add_lines(lines, by_key, side, state, state->devices->pdata[j]);
        if (run_shows(scene->run, state->process, ON_HOST))
            add_lines(lines, by_key, side, state, state->pinned);
    }
    return lines;
}

/* The lines that have only this side, by key. A key that several share gives NULL. */
static GHashTable *unpaired(const GPtrArray *lines, enum side side, enum grouping_rule rule) {
    GHashTable *table = table_by_text();
    FOR_EACH(struct line_change, line, lines) {
        if (!line->largest[side] || line->largest[side == BEFORE ? AFTER : BEFORE])
            continue;
        char *key = key_of(line->place[side], line->is_pinned, rule);
        g_hash_table_insert(table, key, g_hash_table_contains(table, key) ? NULL : line);
    }
    return table;
}

/* A line that has been paired is left empty among the earlier ones. */
static void pair_by(enum grouping_rule rule, const GPtrArray *earlier, const GPtrArray *later) {
    g_autoptr(GHashTable) before = unpaired(earlier, BEFORE, rule);
    g_autoptr(GHashTable) after = unpaired(later, AFTER, rule);
    GHashTableIter entries;
    void *key = NULL, *value = NULL;
    for (g_hash_table_iter_init(&entries, after); g_hash_table_iter_next(&entries, &key, &value);) {
        struct line_change *line = value, *old = g_hash_table_lookup(before, key);
        if (!line || !old)
            continue;
        line->change.bytes[BEFORE] = old->change.bytes[BEFORE];
        line->change.count[BEFORE] = old->change.count[BEFORE];
        line->place[BEFORE] = old->place[BEFORE];
        line->largest[BEFORE] = old->largest[BEFORE];
        line->state[BEFORE] = old->state[BEFORE];
        *old = (struct line_change){0};
    }
}

static const struct frame *own_python_frame(const GPtrArray *lines, guint index, enum side side) {
    const struct frame *frame = ((const struct line_change *)lines->pdata[index])->place[side].user;
    return frame && frame->code_hash && frame->file && frame->function ? frame : NULL;
}

static char *function_key(const struct frame *frame, guint code_hash) {
    return g_strdup_printf("%s\n%s\n%u", base_name(frame->file), frame->function, code_hash);
}

/* A function that both sides have by name, but not by its code. */
static GPtrArray *edited_functions(const GPtrArray *earlier, const GPtrArray *later) {
    GPtrArray *edited = g_ptr_array_new();
    g_autoptr(GHashTable) seen = table_by_text();
    for (guint i = 0; i < earlier->len; i++) {
        const struct frame *frame = own_python_frame(earlier, i, BEFORE);
        if (frame) {
            g_hash_table_add(seen, function_key(frame, 0));
            g_hash_table_add(seen, function_key(frame, frame->code_hash));
        }
    }
    for (guint i = 0; i < later->len; i++) {
        const struct frame *frame = own_python_frame(later, i, AFTER);
        g_autofree char *by_name = frame ? function_key(frame, 0) : NULL;
        if (frame && g_hash_table_contains(seen, by_name) &&
            g_hash_table_add(seen, function_key(frame, frame->code_hash)))
            g_ptr_array_add(edited, (void *)frame);
    }
    return edited;
}

/* Totals both scenes by source line, and pairs the lines even if the code has moved. Fills in
 * `lines`, changed or not and in no order, and `edited`. */
static void pair_lines(struct difference *difference) {
    GPtrArray *earlier = lines_of(difference->scenes[BEFORE], BEFORE);
    GPtrArray *later = lines_of(difference->scenes[AFTER], AFTER);
    bool is_one_run = difference->scenes[BEFORE]->run == difference->scenes[AFTER]->run;
    difference->edited = is_one_run ? g_ptr_array_new() : edited_functions(earlier, later);
    for (enum grouping_rule rule = SAME_PLACE; rule < (is_one_run ? SAME_PLACE + 1 : RULE_COUNT);
         rule++)
        pair_by(rule, earlier, later);
    g_ptr_array_extend_and_steal(later, earlier);
    difference->lines = later;
}

static void add_totals(struct difference *difference, enum side side,
                       const struct inventory *device) {
    const struct usage *usage = device->usage;
    uint64_t idle =
        layout_idle(&device->layout) + usage_driver_pools_idle(usage) + usage->graphs_reserved;
    const uint64_t bytes[TOTAL_COUNT] = {[TOTAL_HELD] = device->ledger.in_pools + idle +
                                                        device->ledger.libraries,
                                         [TOTAL_IN_POOLS] = device->ledger.in_pools,
                                         [TOTAL_IDLE] = idle,
                                         [TOTAL_LIBRARIES] = device->ledger.libraries,
                                         [TOTAL_MANAGED] = usage->managed};
    for (enum total total = 0; total < TOTAL_COUNT; total++)
        difference->totals[total].bytes[side] += bytes[total];
    for (enum role role = 0; role < ROLE_COUNT; role++) {
        const struct role_total *total = &device->census.roles[role];
        struct change *change = &g_array_index(difference->roles, struct change, role);
        change->bytes[side] += total->bytes;
        change->count[side] += total->count;
        change->is_inferred |= total->inferred_bytes > total->bytes / 2;
    }
}

static void add_scene(struct difference *difference, enum side side) {
    const struct scene *scene = difference->scenes[side];
    FOR_EACH(const struct process_state, state, scene->states) {
        for (guint j = 0; j < state->devices->len; j++)
            add_totals(difference, side, state->devices->pdata[j]);
        if (run_shows(scene->run, state->process, ON_HOST))
            difference->totals[TOTAL_PINNED].bytes[side] += usage_footprint(state->pinned->usage);
    }
}

static bool has_changed(const struct change *change) {
    return change_size(change) || change->count[BEFORE] != change->count[AFTER];
}

static int largest_change_first(const void *left, const void *right) {
    const struct change *a = left, *b = right;
    return descending(change_size(a), change_size(b))
               ?: descending(a->bytes[AFTER], b->bytes[AFTER]);
}

static int largest_line_first(const void *left, const void *right) {
    return largest_change_first(&(*(struct line_change *const *)left)->change,
                                &(*(struct line_change *const *)right)->change);
}

struct difference difference_between(const struct scene *before, const struct scene *after) {
    struct difference difference = {.scenes = {before, after},
                                    .totals = {[TOTAL_HELD] = {.name = "held"},
                                               [TOTAL_IN_POOLS] = {.name = "tensors"},
                                               [TOTAL_IDLE] = {.name = "idle"},
                                               [TOTAL_LIBRARIES] = {.name = "libraries"},
                                               [TOTAL_MANAGED] = {.name = "managed"},
                                               [TOTAL_PINNED] = {.name = "pinned"}},
                                    .roles = g_array_new(false, true, sizeof(struct change))};
    for (enum role role = 0; role < ROLE_COUNT; role++)
        g_array_append_vals(difference.roles, &(struct change){.name = role_name(role)}, 1);
    add_scene(&difference, BEFORE);
    add_scene(&difference, AFTER);
    for (guint i = difference.roles->len; i-- > 0;)
        if (!has_changed(&g_array_index(difference.roles, struct change, i)))
            g_array_remove_index(difference.roles, i);
    g_array_sort(difference.roles, largest_change_first);

    pair_lines(&difference);
    for (guint i = difference.lines->len; i-- > 0;)
        if (!has_changed(&((struct line_change *)difference.lines->pdata[i])->change))
            g_ptr_array_remove_index_fast(difference.lines, i);
    g_ptr_array_sort(difference.lines, largest_line_first);
    return difference;
}

void difference_clear(struct difference *difference) {
    g_array_unref(difference->roles);
    g_ptr_array_unref(difference->lines);
    g_ptr_array_unref(difference->edited);
}
