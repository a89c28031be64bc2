/* Takes over the terminal on stdout, and gives it back as it was on every way out but SIGKILL. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum key {
    KEY_NONE,
    KEY_QUIT,
    KEY_UP,
    KEY_DOWN,
    KEY_PAGE_UP,
    KEY_PAGE_DOWN,
    KEY_FIRST,
    KEY_LAST,
    KEY_SORT,
    KEY_REDRAW
};

/* Whether stdout is a terminal that can move its cursor, with this command in its foreground. */
bool full_screen_is_possible(void);
/* It lasts until the process ends. Returns whether there will be keys. */
bool full_screen_begin(void);

void full_screen_size(int *width, int *height);
/* Lines that fit that size. In the background it does nothing. */
void full_screen_draw(const char *text);

/* KEY_NONE once the monotonic clock reaches the deadline. A change of size, and a return to the
 * foreground, are KEY_REDRAW. */
enum key full_screen_wait(int64_t deadline_us);
