#include "cli/fit/assignments.h"

#include "base/phrase.h"
#include "cli/options.h"
#include "fit/settings.h"

#include <string.h>

/* A field is often copied from a command line, as --per-device-train-batch-size. */
static const char *name_in(char *typed, char *const *command) {
    char *name = g_strstrip(g_strdelimit(typed, "{}", ' '));
    if (has_placeholder(command, name))
        return intern(name);
    return intern(g_strdelimit(name + strspn(name, "-"), "-", '_'));
}

struct assignment option_assignment(const char *option, const char *typed, char *const *command) {
    g_auto(GStrv) sides = g_strsplit(typed, "=", 2);
    const char *name = g_strv_length(sides) == 2 ? name_in(sides[0], command) : "";
    if (!g_regex_match_simple("^[\\w.-]+$", name, G_REGEX_RAW, 0))
        option_reject(option, typed,
                      strcmp(option, "--try") == 0 ? "NAME=VALUES, such as batch=1..512"
                                                   : "NAME=VALUE, such as bf16=True",
                      NULL);
    if (g_str_has_prefix(name, "SIMGPU_") || g_str_has_prefix(name, "OOMTRACE_"))
        usage_error("%s is not the program's setting. Put it in oomtrace-fit's own environment",
                    name);
    return (struct assignment){name, intern(g_strstrip(sides[1]))};
}

static bool read_range(const char *values, struct candidates *candidates) {
    g_auto(GStrv) ends = g_regex_split_simple(
        "^([0-9]{1,15})\\s*(?:\\.{2,3}|…|-|–|:|to)\\s*([0-9]{1,15})$", values, G_REGEX_RAW, 0);
    if (g_strv_length(ends) < 3)
        return false;
    uint64_t one = g_ascii_strtoull(ends[1], NULL, 10), other = g_ascii_strtoull(ends[2], NULL, 10);
    candidates->first = MIN(one, other);
    candidates->count = MAX(one, other) - candidates->first + 1;
    candidates->are_numbers = true;
    return true;
}

static int by_number(const void *left, const void *right) {
    double a = g_ascii_strtod(*(char *const *)left, NULL);
    double b = g_ascii_strtod(*(char *const *)right, NULL);
    return (a > b) - (a < b);
}

static void read_list(const char *values, struct candidates *candidates) {
    g_auto(GStrv) items = g_regex_split_simple("^[[({]|[])}]$|[,\\s]+", values, G_REGEX_RAW, 0);
    candidates->listed = g_ptr_array_new();
    candidates->are_numbers = true;
    for (char **item = items; *item; item++) {
        if (!**item || g_ptr_array_find(candidates->listed, intern(*item), NULL))
            continue;
        g_ptr_array_add(candidates->listed, (void *)intern(*item));
        candidates->are_numbers &=
            g_regex_match_simple("^[0-9]*\\.?[0-9]+([eE]-?[0-9]+)?$", *item, G_REGEX_RAW, 0);
    }
    if (candidates->are_numbers)
        g_ptr_array_sort(candidates->listed, by_number);
    candidates->count = candidates->listed->len;
}

struct candidates option_candidates(const char *typed, char *const *command) {
    struct assignment assignment = option_assignment("--try", typed, command);
    struct candidates candidates = {.name = assignment.name};
    if (read_range(assignment.value, &candidates))
        return candidates;
    read_list(assignment.value, &candidates);
    if (candidates.count == 0 ||
        g_regex_match_simple("[0-9]\\s*\\.\\.|^\\.\\.\\s*[0-9]", assignment.value, G_REGEX_RAW, 0))
        option_reject("--try", assignment.value,
                      "a range of whole numbers, such as 1..512, or a list, such as 1,2,4", NULL);
    return candidates;
}
