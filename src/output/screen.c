#include "output/screen.h"

#include "base/phrase.h"

#include <stdarg.h>
#include <string.h>

enum { BAR_WIDTH = 20 };

char *printable(const char *text) {
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    GString *safe = g_string_new(NULL);
    for (const char *at = valid; *at; at = g_utf8_next_char(at)) {
        gunichar character = g_utf8_get_char(at);
        GUnicodeType type = g_unichar_type(character);
        if (type == G_UNICODE_CONTROL || type == G_UNICODE_FORMAT ||
            type == G_UNICODE_LINE_SEPARATOR || type == G_UNICODE_PARAGRAPH_SEPARATOR)
            g_string_append_printf(safe, character < 0x100 ? "\\x%02x" : "\\u%04x", character);
        else
            g_string_append_unichar(safe, character);
    }
    return g_string_free(safe, false);
}

static int character_width(const char *at) {
    gunichar character = g_utf8_get_char(at);
    return g_unichar_iszerowidth(character) ? 0 : 1 + g_unichar_iswide(character);
}

int printable_width(const char *text) {
    g_autofree char *safe = printable(text);
    int width = 0;
    for (const char *at = safe; *at; at = g_utf8_next_char(at))
        width += character_width(at);
    return width;
}

const char *elided(const char *text, int width) {
    g_autofree char *safe = printable(text);
    int whole = printable_width(safe), head = (width - 1) / 2, tail = width - 1 - head, passed = 0;
    if (whole <= width)
        return phrase("%s", safe);
    const char *head_end = safe, *tail_start = safe;
    while (*tail_start && whole - passed > tail) {
        passed += character_width(tail_start);
        tail_start = g_utf8_next_char(tail_start);
        head_end = passed <= head ? tail_start : head_end;
    }
    return phrase("%.*s…%s", (int)(head_end - safe), safe, tail_start);
}

struct screen *screen_put(struct screen *screen, enum style style, const char *format, ...) {
    static const char *const codes[] = {[ALARM] = "1;31", [STRONG] = "1", [FAINT] = "2"};
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *safe = printable(text);
    if (screen->colour && style != PLAIN && *safe)
        g_string_append_printf(screen->text, "\033[%sm%s\033[0m", codes[style], safe);
    else
        g_string_append(screen->text, safe);
    screen->column += printable_width(safe);
    return screen;
}

void screen_end_line(struct screen *screen) {
    GString *text = screen->text;
    while (text->len && text->str[text->len - 1] == ' ')
        g_string_truncate(text, text->len - 1);
    g_string_append_c(text, '\n');
    screen->column = 0;
    screen->lines++;
}

void screen_heading(struct screen *screen, const char *title, guint shown, guint total) {
    screen_end_line(screen);
    screen_put(screen, STRONG, "  %s", title);
    screen_line(screen, FAINT, "%s", shown < total ? phrase(" (of %u)", total) : "");
}

void screen_move_to(struct screen *screen, int column) {
    if (column > screen->column)
        screen_put(screen, PLAIN, "%*s", column - screen->column, "");
}

static bool is_unit(const char *word) {
    return (word[0] == 'B' || (word[0] && g_str_has_prefix(word + 1, "iB"))) &&
           !g_ascii_isalpha(word[word[0] == 'B' ? 1 : 3]);
}

void screen_styled_paragraph(struct screen *screen, enum style style, const char *text) {
    int indent = screen->column, column = indent;
    g_autoptr(GString) line = g_string_new(NULL);
    g_auto(GStrv) words = g_strsplit(text, " ", -1);
    for (char **word = words; *word; word++) {
        int width = printable_width(*word);
        /* A figure stays with its unit. */
        int unit = word[1] && is_unit(word[1]) ? 1 + printable_width(word[1]) : 0;
        if (column > indent && column + width + unit > SCREEN_WIDTH) {
            screen_line(screen, style, "%s", g_strchomp(line->str));
            screen_move_to(screen, column = indent);
            g_string_truncate(line, 0);
        }
        g_string_append_printf(line, "%s ", *word);
        column += width + 1;
    }
    screen_line(screen, style, "%s", g_strchomp(line->str));
}

/* The length of a command's first word, which may have quoted spaces in it. */
static size_t shell_word_length(const char *command) {
    const char *at = command;
    for (char quote = 0; *at && (quote || *at != ' '); at++) {
        if (*at == '\\' && quote != '\'' && at[1])
            at++;
        else if (quote ? *at == quote : *at == '\'' || *at == '"')
            quote = (char)(quote ? '\0' : *at);
    }
    return (size_t)(at - command);
}

void screen_command(struct screen *screen, const char *command, int indent) {
    for (const char *at = command; *at; at += strspn(at, " ")) {
        size_t length = shell_word_length(at);
        if (g_str_has_prefix(at, "--") && length > 2 && at[length] && at[length + 1] != '-')
            length += 1 + shell_word_length(at + length + 1); /* an option stays with its value */
        g_autofree char *word = g_strndup(at, length);
        at += length;
        int width = printable_width(word) + (*at ? (int)strlen(" \\") : 0);
        if (screen->column > indent && screen->column + width > SCREEN_WIDTH) {
            screen_line(screen, PLAIN, "\\");
            screen_move_to(screen, indent);
        }
        screen_put(screen, PLAIN, "%s ", word);
    }
    screen_end_line(screen);
}

/* The bytes of a screen's line that take up no more than `width`. Its only escapes are styles. */
static size_t length_within(const char *line, int width) {
    const char *at = line;
    while (*at && (*at == '\033' || (width -= character_width(at)) >= 0))
        at = *at == '\033' ? strchr(at, 'm') + 1 : g_utf8_next_char(at);
    return (size_t)(at - line);
}

bool screen_put_within(struct screen *screen, const char *line, bool has_more, int width) {
    bool is_whole = !has_more && !line[length_within(line, width)];
    if (is_whole) {
        g_string_append(screen->text, line);
    } else {
        g_string_append_len(screen->text, line, (gssize)length_within(line, width - 1));
        g_string_append(screen->text, screen->colour ? "\033[0m…" : "…");
    }
    screen_end_line(screen);
    return is_whole;
}

static int scale(uint64_t part, uint64_t whole, int steps) {
    return whole ? (int)((double)MIN(part, whole) / (double)whole * steps + 0.5) : 0;
}

void screen_bar(struct screen *screen, uint64_t part, uint64_t whole) {
    static const char *const eighths[] = {"", "▏", "▎", "▍", "▌", "▋", "▊", "▉"};
    int length = scale(part, whole, BAR_WIDTH * 8);
    for (int i = 0; i < length / 8; i++)
        screen_put(screen, PLAIN, "█");
    screen_put(screen, PLAIN, "%s", eighths[length % 8]);
}

void screen_sparkline(struct screen *screen, const struct timeline *timeline, uint64_t whole,
                      int width) {
    static const char *const heights[] = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    for (int i = 0; i < width; i++) {
        uint64_t highest = 0;
        for (int point = i * TIMELINE_POINTS / width; point < (i + 1) * TIMELINE_POINTS / width;
             point++)
            highest = MAX(highest, timeline->highest[point]);
        screen_put(screen, PLAIN, "%s", heights[scale(highest, whole, 7)]);
    }
}
