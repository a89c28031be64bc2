#include "follow/line_floors.h"

#include "base/sort.h"
#include "words/phrases.h"

#include <string.h>

/* Slices double as the run goes on. At their longest, they cover its last 17 minutes. */
enum { SLICES = 16, SHORTEST_SLICE_US = 1 << 18, LONGEST_SLICE_US = 1 << 26 };

struct stack_total {
    uint64_t live, least; /* of its blocks: now, and in the open slice */
    struct trace_site site;
    const char *place; /* the catalog's; NULL until it is needed */
};

struct line_floors {
    GArray *stacks;    /* struct stack_total, by stack_key() */
    GHashTable *lines; /* an array of SLICES floors, by place */
    uint64_t starts_us[SLICES], slice_us;
    guint count; /* of complete slices. The one after them is open, or is about to be. */
    bool is_open;
};

struct line_floors *line_floors_new(void) {
    struct line_floors *floors = g_new(struct line_floors, 1);
    *floors = (struct line_floors){
        .stacks = g_array_new(false, true, sizeof(struct stack_total)),
        .lines = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
        .slice_us = SHORTEST_SLICE_US};
    return floors;
}

void line_floors_free(struct line_floors *floors) {
    g_array_unref(floors->stacks);
    g_hash_table_unref(floors->lines);
    g_free(floors);
}

void line_floors_forget_blocks(struct line_floors *floors) {
    g_array_set_size(floors->stacks, 0);
    floors->is_open = false;
}

/* A damaged trace may give any number, and the array must not grow to that. */
static struct stack_total *total_of(struct line_floors *floors, struct trace_site site) {
    enum { MOST_KEYS = 1 << 22 };
    size_t key = GPOINTER_TO_SIZE(stack_key(site));
    key = key < MOST_KEYS ? key : 0;
    if (key >= floors->stacks->len)
        g_array_set_size(floors->stacks, key + 1);
    struct stack_total *total = &g_array_index(floors->stacks, struct stack_total, key);
    total->site = key ? site : total->site;
    return total;
}

void line_floors_add(struct line_floors *floors, const struct allocation *block) {
    total_of(floors, block->site)->live += block->bytes;
}

void line_floors_remove(struct line_floors *floors, const struct allocation *block) {
    struct stack_total *total = total_of(floors, block->site);
    total->live = bytes_less(total->live, block->bytes);
    total->least = MIN(total->least, total->live);
}

struct closing {
    struct line_floors *floors;
    const struct memory *memory;
    int where;
};

static void add_to_line(const struct closing *closing, struct stack_total *total, uint64_t bytes) {
    struct catalog *catalog = closing->memory->process->catalog;
    GHashTable *lines = closing->floors->lines;
    if (!total->place)
        total->place = strings_add(catalog_strings(catalog), phrase_site(catalog, total->site));
    uint64_t *line = g_hash_table_lookup(lines, total->place);
    if (!line)
        g_hash_table_insert(lines, g_strdup(total->place), line = g_new0(uint64_t, SLICES));
    line[closing->floors->count] += bytes;
}

/* Only a later block shows a range to be a pool's, so the driver's memory is not counted as it
 * comes and goes. Its floor is what has been there throughout the slice. */
static gboolean add_if_direct(void *key, void *value, void *context) {
    const struct closing *closing = context;
    struct line_floors *floors = closing->floors;
    struct range *range = value;
    const struct allocation *allocation = &range->backing->allocation;
    if (allocation->where == closing->where &&
        allocation->time_us < floors->starts_us[floors->count] &&
        !memory_pool_marker(closing->memory, range)->first_block)
        add_to_line(closing, total_of(floors, allocation->site), range->bytes);
    return false;
}

static void join_pairs(struct line_floors *floors) {
    g_autoptr(GList) lines = g_hash_table_get_values(floors->lines);
    for (const GList *next = lines; next; next = next->next) {
        uint64_t *line = next->data;
        for (size_t i = 0; i < SLICES; i++)
            line[i] = i < SLICES / 2 ? MIN(line[2 * i], line[2 * i + 1]) : 0;
    }
    for (size_t i = 0; i < SLICES / 2; i++)
        floors->starts_us[i] = floors->starts_us[2 * i];
    floors->count = SLICES / 2;
    floors->slice_us *= 2;
}

/* Returns whether nothing is left. */
static gboolean drop_first(void *place, void *slices, void *unused) {
    uint64_t *values = slices, any = 0;
    for (size_t i = 0; i < SLICES; i++)
        any |= values[i] = i + 1 < SLICES ? values[i + 1] : 0;
    return !any;
}

static void close_slice(struct closing closing) {
    STRINGS_SCOPE;
    struct line_floors *floors = closing.floors;
    FOR_EACH(struct stack_total, total, floors->stacks)
        if (total->least)
            add_to_line(&closing, total, total->least);
    g_tree_foreach(closing.memory->ranges, add_if_direct, &closing);
    if (++floors->count < SLICES)
        return;
    if (floors->slice_us < LONGEST_SLICE_US) {
        join_pairs(floors);
    } else {
        g_hash_table_foreach_remove(floors->lines, drop_first, NULL);
        drop_first(NULL, floors->starts_us, NULL);
        floors->count--;
    }
}

void line_floors_advance(struct line_floors *floors, const struct memory *memory, int where,
                         uint64_t time_us) {
    uint64_t start_us = floors->starts_us[floors->count];
    /* Where compaction has dropped blocks, a floor would come out too low. */
    uint64_t due_us = floors->is_open ? start_us + floors->slice_us
                                      : MAX(start_us, memory->process->dropped_until_us + 1);
    if (time_us < due_us)
        return;
    if (floors->is_open)
        close_slice((struct closing){floors, memory, where});
    FOR_EACH(struct stack_total, total, floors->stacks)
        total->least = total->live;
    floors->starts_us[floors->count] = time_us;
    floors->is_open = true;
}

static uint64_t least_of(const uint64_t *slices, guint count) {
    uint64_t least = UINT64_MAX;
    for (guint i = 0; i < count; i++)
        least = MIN(least, slices[i]);
    return least;
}

static int largest_first(const void *left, const void *right) {
    const struct line_gain *a = left, *b = right;
    return descending(a->bytes, b->bytes) ?: strcmp(a->place, b->place);
}

/* The floor has to rise twice over the last three quarters, which the loading of a model or a
 * first step's state does not. */
GArray *line_floors_gains(const struct line_floors *floors) {
    GArray *gains = g_array_new(false, false, sizeof(struct line_gain));
    guint quarter = floors->count / 4;
    guint last = floors->count - quarter, middle = last - quarter, first = middle - quarter;
    GHashTableIter lines;
    g_hash_table_iter_init(&lines, floors->lines);
    for (void *place = NULL, *value = NULL;
         quarter && g_hash_table_iter_next(&lines, &place, &value);) {
        const uint64_t *line = value;
        uint64_t before = least_of(line + first, quarter),
                 between = least_of(line + middle, quarter), after = least_of(line + last, quarter);
        struct line_gain gain = {place, after - before,
                                 floors->starts_us[last] - floors->starts_us[first]};
        if (before < between && between < after)
            g_array_append_val(gains, gain);
    }
    g_array_sort(gains, largest_first);
    return gains;
}
