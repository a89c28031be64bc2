#include "cli/duration.h"

#include <glib.h>
#include <string.h>

static const double longest_seconds = 1e12;

/* In seconds, or 0 if the word is no unit. */
static double unit_length(const char *word, size_t length) {
    static const struct {
        const char *spellings;
        double seconds;
    } units[] = {{" us μs usec microsecond microseconds ", 1e-6},
                 {" ms msec millisecond milliseconds ", 1e-3},
                 {" s sec secs second seconds ", 1},
                 {" m min mins minute minutes ", 60},
                 {" h hr hrs hour hours ", 3600},
                 {" d day days ", 86400}};
    g_autofree char *spaced = g_strdup_printf(" %.*s ", (int)length, word);
    for (size_t i = 0; i < G_N_ELEMENTS(units); i++)
        if (strstr(units[i].spellings, spaced))
            return units[i].seconds;
    return 0;
}

/* 90, 1.5 min or 1h 30m. Units must fall, and only a lone number may go without one. */
static double seconds_with_units(const char *text) {
    double total = 0, previous = G_MAXDOUBLE;
    do {
        char *end = NULL;
        double amount = g_ascii_strtod(text, &end);
        const char *word = end + strspn(end, " \t");
        size_t length = strcspn(word, "0123456789. \t");
        double unit = !*word && previous == G_MAXDOUBLE ? 1 : unit_length(word, length);
        if (end == text || !(amount >= 0) || unit == 0 || unit >= previous)
            return -1;
        total += amount * unit;
        previous = unit;
        text = word + length + strspn(word + length, " \t");
    } while (*text);
    return total;
}

/* M:SS or H:MM:SS, as a stopwatch or a progress bar shows it. */
static double seconds_with_colons(const char *text) {
    if (!g_regex_match_simple("^[0-9]+(:[0-5][0-9]){1,2}(\\.[0-9]+)?$", text, G_REGEX_RAW, 0))
        return -1;
    g_auto(GStrv) parts = g_strsplit(text, ":", -1);
    double total = 0;
    for (char **part = parts; *part; part++)
        total = total * 60 + g_ascii_strtod(*part, NULL);
    return total;
}

bool parse_duration(const char *text, int64_t *microseconds) {
    double seconds = strchr(text, ':') ? seconds_with_colons(text) : seconds_with_units(text);
    if (!(seconds >= 0 && seconds < longest_seconds))
        return false;
    *microseconds = (int64_t)(seconds * 1e6 + 0.5);
    return true;
}
