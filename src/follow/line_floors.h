/* Which lines hold more and more in one place. What a line holds at any one moment depends on where
 * in its step the program is, so this compares the least that it held in slices of time. It is a
 * measurement, and no verdict: a cache that fills grows too. */
#pragma once

#include "memory/memory.h"

struct line_gain {
    const char *place; /* in words; it lasts until the next line_floors_advance */
    uint64_t bytes, over_us;
};

struct line_floors;

struct line_floors *line_floors_new(void);
void line_floors_free(struct line_floors *floors);

void line_floors_add(struct line_floors *floors, const struct allocation *block);
void line_floors_remove(struct line_floors *floors, const struct allocation *block);
/* `memory` is as it was until that time. */
void line_floors_advance(struct line_floors *floors, const struct memory *memory, int where,
                         uint64_t time_us);
/* Before a new replay, whose stacks have other numbers. The slices that are complete stay. */
void line_floors_forget_blocks(struct line_floors *floors);

/* An array of struct line_gain, largest first. */
GArray *line_floors_gains(const struct line_floors *floors);
