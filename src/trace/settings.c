#include "trace/settings.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <time.h>

const char *setting(const char *name) {
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

bool settings_runs_folder(char path[PATH_MAX], const char *directory) {
    const char *runs = setting("OOMTRACE_DIR") ?: "oomtrace-out";
    if (strncmp(runs, "~/", 2) == 0 && setting("HOME")) { /* as written in a Dockerfile or YAML */
        directory = setting("HOME");
        runs += 2;
    } else if (runs[0] == '/') {
        directory = "";
        runs++;
    }
    int length = (int)strlen(runs);
    while (length > 0 && runs[length - 1] == '/')
        length--;
    return snprintf(path, PATH_MAX, "%s/%.*s", directory, length, runs) < PATH_MAX;
}

bool settings_run_name_is_valid(const char *name) {
    return !strchr(name, '/') && name[0] != '.' && strlen(name) < NAME_MAX;
}

bool settings_given_run_name(char name[NAME_MAX]) {
    const char *given = setting("OOMTRACE_RUN");
    const char *job = setting("SLURM_JOB_ID"), *step = setting("SLURM_STEP_ID");
    if (given && settings_run_name_is_valid(given))
        return snprintf(name, NAME_MAX, "%s", given) > 0;
    return job && snprintf(name, NAME_MAX, "slurm-%s%s%s", job, step ? "." : "", step ?: "") > 0;
}

void settings_dated_run_name(char name[NAME_MAX], time_t start, pid_t pid) {
    struct tm local;
    size_t length = strftime(name, NAME_MAX, "%Y%m%d-%H%M%S", localtime_r(&start, &local));
    (void)snprintf(name + length, NAME_MAX - length, "-%d", pid);
}

static const char *after_spaces(const char *text) { return text + strspn(text, " \t\r\n"); }

/* strtod would follow the traced program's locale. */
bool parse_size(const char *text, uint64_t *bytes) {
    text = after_spaces(text);
    double value = 0, weight = 1;
    bool has_digit = false, after_point = false;
    for (; isdigit((unsigned char)*text) || (*text == '.' && !after_point); text++) {
        if (*text == '.') {
            after_point = true;
            continue;
        }
        has_digit = true;
        value = value * 10 + (*text - '0');
        weight *= after_point ? 10 : 1;
    }
    text = after_spaces(text);
    static const char units[] = "kmgt";
    const char *unit = *text ? strchr(units, *text | ' ') : NULL;
    if (unit) {
        value *= (double)(1ULL << 10 * (unit - units + 1));
        text += 1 + ((text[1] | ' ') == 'i');
    }
    text += (*text | ' ') == 'b';
    if (!has_digit || *after_spaces(text) || value / weight >= 0x1p62)
        return false;
    *bytes = (uint64_t)(value / weight);
    return true;
}
