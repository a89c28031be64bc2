#pragma once

#include "output/watch/view.h"

/* A terminal's size, and what its user has chosen. Drawing brings the rest up to date. */
struct window {
    int width, height;
    bool has_keys, is_by_rank;
    int move; /* of the choice, in rows; for the next drawing to make */

    struct {
        uint64_t start_ns; /* of the process; 0 follows whichever row is first */
        uint32_t pid;
        int where;
    } chosen;
    guint first_row, row_count; /* of the table, as far as it is seen */
};

/* With no window it is as long as `options.top` makes it. The caller frees it. */
char *view_text_in(const struct view *view, struct report_options options, struct window *window);

static inline char *view_text(const struct view *view, struct report_options options) {
    return view_text_in(view, options, NULL);
}
