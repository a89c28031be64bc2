#include "output/watch/fitting.h"

#include "base/for_each.h"

struct line {
    struct screen screen;
    int order;
    bool has_room;
};

struct fitting {
    GPtrArray *lines;
    bool colour;
};

struct fitting *fitting_new(bool colour) {
    struct fitting *fitting = g_new(struct fitting, 1);
    *fitting = (struct fitting){g_ptr_array_new(), colour};
    return fitting;
}

struct screen *fitting_add(struct fitting *fitting, int order) {
    struct line *line = g_new(struct line, 1);
    *line = (struct line){{.text = g_string_new(NULL), .colour = fitting->colour}, .order = order};
    g_ptr_array_add(fitting->lines, line);
    return &line->screen;
}

static int by_order(const void *left, const void *right) {
    return (*(struct line *const *)left)->order - (*(struct line *const *)right)->order;
}

char *fitting_finish(struct fitting *fitting, int width, int height) {
    g_autoptr(GPtrArray) ranked = g_ptr_array_copy(fitting->lines, NULL, NULL);
    g_ptr_array_sort(ranked, by_order);
    FOR_EACH(struct line, line, ranked)
        line->has_room = height-- > 0;
    struct screen all = {.text = g_string_new(NULL), .colour = fitting->colour};
    FOR_EACH(struct line, line, fitting->lines) {
        g_autofree char *text = g_string_free(line->screen.text, false);
        if (line->has_room)
            screen_put_within(&all, g_strchomp(text), false, width);
        g_free(line);
    }
    g_ptr_array_unref(fitting->lines);
    g_free(fitting);
    return g_string_free(all.text, false);
}
