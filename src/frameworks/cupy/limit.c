#include "frameworks/cupy/limit.h"

#include <string.h>

uint64_t cupy_limit_from_environment(const struct process *process, int device) {
    const char *text = catalog_fact(process->catalog, CUPY_LIMIT_VARIABLE) ?: "";
    g_auto(GStrv) groups = g_strsplit(text, "_", 0); /* Python reads 1_000 as a number */
    g_autofree char *digits = g_strjoinv("", groups);
    double number = g_ascii_strtod(digits, NULL);
    double capacity = (double)catalog_card(process->catalog, device)->capacity;
    double bytes = g_str_has_suffix(text, "%") ? number / 100 * capacity : number;
    return bytes > 0 && bytes < (double)INT64_MAX ? (uint64_t)bytes : 0;
}
