/* Lays out text for a terminal. Whatever it is given stays text: no byte of a file name or a
 * command line can move the cursor or start a new line. */
#pragma once

#include "memory/timeline.h"

#include <glib.h>
#include <stdbool.h>

enum { SCREEN_WIDTH = 100 };

enum style { PLAIN, ALARM, STRONG, FAINT };

struct screen {
    GString *text;
    bool colour;
    int column;
    int lines;
};

/* Returns the screen. */
__attribute__((format(printf, 3, 4))) struct screen *
screen_put(struct screen *screen, enum style style, const char *format, ...);
void screen_end_line(struct screen *screen);
#define screen_line(screen, ...) screen_end_line(screen_put(screen, __VA_ARGS__))

/* A blank line and a title. A list's says how many rows there are in all, if not all are shown. */
void screen_heading(struct screen *screen, const char *title, guint shown, guint total);
#define screen_section(screen, title) screen_heading(screen, title, 0, 0)

/* Pads with spaces. */
void screen_move_to(struct screen *screen, int column);

/* Wraps `text` at the present column, and ends the line. */
void screen_styled_paragraph(struct screen *screen, enum style style, const char *text);
#define screen_paragraph(screen, text) screen_styled_paragraph(screen, PLAIN, text)

/* Wraps a shell's command at `indent`, with backslashes so that it can still be pasted. */
void screen_command(struct screen *screen, const char *command, int indent);

/* Puts a line that another screen made, with no more than `width` of it, and ends it. An
 * ellipsis shows that it was cut, or that it `has_more`. Returns whether all of it is there. */
bool screen_put_within(struct screen *screen, const char *line, bool has_more, int width);
#define screen_put_clipped(screen, line, has_more)                                                 \
    screen_put_within(screen, line, has_more, SCREEN_WIDTH)

void screen_bar(struct screen *screen, uint64_t part, uint64_t whole);
/* Each of `width` characters shows the highest value in its share of the timeline. */
void screen_sparkline(struct screen *screen, const struct timeline *timeline, uint64_t whole,
                      int width);

/* Valid UTF-8 with control characters spelt out. The caller frees it. */
char *printable(const char *text);
int printable_width(const char *text);
/* A phrase of at most that width, with an ellipsis for its middle if need be. */
const char *elided(const char *text, int width);
