#include "output/export/folded.h"

#include <string.h>

/* A semicolon would start another frame. */
static void add_frame(GString *line, const char *text) {
    if (line->len)
        g_string_append_c(line, ';');
    for (const char *at = export_text(text); *at; at++)
        if (*at == ';')
            g_string_append(line, "\\x3b");
        else
            g_string_append_c(line, *at);
}

static const char *frame_words(const struct frame *frame) {
    if (frame->function && !frame->file && frame->binary) {
        g_autofree char *binary = g_path_get_basename(frame->binary);
        return phrase("%s (%s)", frame->function, binary);
    }
    return phrase("%s (%s)", frame->function ?: "unknown", phrase_frame(frame));
}

/* It never ends in a digit: flamegraph.pl would take a last word of digits for a second count. */
static const char *leaf_words(struct description description) {
    return phrase("%s%s%s", description.name ?: "", description.name ? " " : "",
                  description.shape ?: "(no shape)");
}

static char *line_for(const struct scene *scene, const struct process_state *state,
                      const struct allocation *allocation) {
    GString *line = g_string_new(NULL);
    struct description description = export_describe(state, allocation);
    if (process_simulated_card(state->process))
        add_frame(line, "simulated");
    if (scene->states->len > 1)
        add_frame(line, phrase_process(state->process));
    add_frame(line, allocation->managed ? "managed memory" : name_of_where(allocation->where));
    if (description.role)
        add_frame(line, description.marked_role);
    const GArray *stack = catalog_stack(state->process->catalog, allocation->site);
    for (guint i = stack->len; i-- > 0;)
        add_frame(line, frame_words(&g_array_index(stack, struct frame, i)));
    add_frame(line, leaf_words(description));
    return g_string_free(line, false);
}

static gboolean write_line(void *line, void *bytes, void *file) {
    return fprintf(file, "%s %zu\n", (const char *)line, GPOINTER_TO_SIZE(bytes)) < 0;
}

static int by_text(const void *left, const void *right, void *unused) {
    return strcmp(left, right);
}

static void write_inventory(const struct export *export, const struct process_state *state,
                            const struct inventory *inventory) {
    g_autoptr(GTree) totals = g_tree_new_full(by_text, NULL, g_free, NULL);
    FOR_EACH(const struct allocation, allocation, inventory->live) {
        char *line = line_for(export->scene, state, allocation);
        size_t bytes = GPOINTER_TO_SIZE(g_tree_lookup(totals, line)) + allocation->bytes;
        g_tree_insert(totals, line, GSIZE_TO_POINTER(bytes));
    }
    g_tree_foreach(totals, write_line, export->file);
}

void export_folded(const struct export *export) {
    const struct scene *scene = export->scene;
    uint64_t idle = 0;
    FOR_EACH(const struct process_state, state, scene->states) {
        FOR_EACH(const struct inventory, device, state->devices) {
            write_inventory(export, state, device);
            idle += layout_idle(&device->layout) + usage_driver_pools_idle(device->usage) +
                    device->usage->graphs_reserved;
        }
        if (run_shows(scene->run, state->process, ON_HOST))
            write_inventory(export, state, state->pinned);
    }
    export_note_pools(export, false);
    if (idle)
        export_note(export, "Left out: %s that pools hold idle, which has no stack.",
                    phrase_bytes(idle));
}
