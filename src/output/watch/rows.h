/* The table of the live view: a row for each process on each card. */
#pragma once

#include "output/screen.h"
#include "output/watch/view.h"

struct row {
    const struct follower *follower;
    struct lane *lane;
};

/* An array of struct row. Unless it is by rank, those that most need a look come first. */
GArray *rows_of(const struct view *view, bool is_by_rank);

/* Its columns are those that fit in `width`. */
void put_table_heading(struct screen *screen, int width);
void put_row(struct screen *screen, struct row row, bool is_chosen, int width);

/* rank 3, or else pid 77 */
const char *phrase_rank_or_pid(const char *rank, uint32_t pid);
/* running, exited 1, signal 9 */
const char *phrase_state(const struct follower *follower);
/* From its start to its end, against the card's size. */
void put_highs(struct screen *screen, const struct lane *lane, const struct highs *highs,
               int width);
/* What a full bar stands for. */
uint64_t full_scale_of(const struct lane *lane);
