#include "load/left_out.h"

#include "load/process_load.h"

#include <string.h>

enum { MOST_NAMED = 32 };

static void clear(void *entry) {
    g_free(((struct left_out *)entry)->path);
    g_free(((struct left_out *)entry)->reason);
}

GArray *left_out_new(void) {
    GArray *all = g_array_new(false, false, sizeof(struct left_out));
    g_array_set_clear_func(all, clear);
    return all;
}

void left_out_add_unreadable(GArray *all, const char *path, const GError *error) {
    FOR_EACH(const struct left_out, known, all)
        if (strcmp(known->path, path) == 0)
            return;
    struct left_out entry = {.path = g_strdup(path),
                             .reason = g_strdup(error->message + strlen(path) + strlen(": ")),
                             .is_process = error->code != MODEL_NO_TRACE,
                             .over_at_us = UINT64_MAX};
    g_array_append_val(all, entry);
}

void left_out_add_read(GArray *all, const struct process *process, bool passes_filter) {
    bool has_failed = process_has_failed(process);
    struct left_out entry = {
        .path = g_strdup(process->path),
        .reason = g_strdup_printf("%s, and ulimit -v leaves no room for more. Raise it, or pick "
                                  "processes with --rank or --pid",
                                  has_failed ? "failed too" : "no failure recorded"),
        .is_process = true,
        .was_read = true,
        .has_failed = has_failed,
        .passes_filter = passes_filter,
        .pid = process->header.pid,
        .start_ns = process->header.start_realtime_ns,
        .over_at_us = process_is_on_this_host(process) ? process_over_at_us(process) : UINT64_MAX};
    g_array_append_val(all, entry);
}

void left_out_add_passed_over(GArray *all, const struct glance *glance, enum nearness nearness) {
    bool is_over = glance_is_on_this_host(glance) && !glance->is_alive;
    struct left_out entry = {.path = g_strdup(glance->path),
                             .reason = g_strdup("the run is too large to read at a failure"),
                             .is_process = true,
                             .nearness = nearness,
                             .has_failed = glance->trouble.has_failed,
                             .passes_filter = true,
                             .pid = glance->header.pid,
                             .start_ns = glance->header.start_realtime_ns,
                             .over_at_us = is_over ? glance->written_us : UINT64_MAX};
    g_array_append_val(all, entry);
}

guint left_out_count_near(const GArray *all, enum nearness nearness) {
    guint count = 0;
    FOR_EACH(const struct left_out, entry, all)
        count += entry->nearness == nearness;
    return count;
}

guint left_out_count_passed_over(const GArray *all) {
    return all->len - left_out_count_near(all, NEAR_UNKNOWN);
}

bool left_out_has(const GArray *all, const struct process *process) {
    FOR_EACH(const struct left_out, entry, all)
        if (entry->was_read && entry->pid == process->header.pid &&
            entry->start_ns == process->header.start_realtime_ns)
            return true;
    return false;
}

struct head_count left_out_count(const GArray *all, bool is_filtered) {
    struct head_count count = {0};
    FOR_EACH(const struct left_out, entry, all) {
        if (!entry->is_process || (is_filtered && !entry->passes_filter))
            continue;
        count.processes++;
        count.failed += entry->has_failed;
        count.unknown += !entry->was_read && !entry->has_failed;
    }
    return count;
}

/* A folder is named once for the files that follow each other in it. */
static const char *shortened(const char *path, const char *previous) {
    const char *slash = strrchr(path, '/');
    size_t length = slash ? (size_t)(slash + 1 - path) : 0;
    return previous && strncmp(path, previous, length) == 0 && !strchr(previous + length, '/')
               ? path + length
               : path;
}

static char *line_for(const GArray *all, const char *reason) {
    GString *line = g_string_new(NULL);
    const char *previous = NULL;
    guint count = 0;
    FOR_EACH(const struct left_out, entry, all) {
        if (strcmp(entry->reason, reason) != 0 || count++ >= MOST_NAMED)
            continue;
        g_string_append_printf(line, "%s%s", previous ? ", " : "",
                               shortened(entry->path, previous));
        previous = entry->path;
    }
    if (count > MOST_NAMED)
        g_string_append_printf(line, " and %u more", count - MOST_NAMED);
    g_string_append_printf(line, ": %s", reason);
    return g_string_free(line, false);
}

static char *line_for_passed_over(const GArray *all) {
    guint count = left_out_count_passed_over(all);
    guint sharers = left_out_count_near(all, NEAR_MAYBE_ON_CARD);
    const char *noun = count == 1 ? "process" : "processes";
    if (!sharers)
        return g_strdup_printf("%u %s, not on this card at the time; oomtrace-replay reads all",
                               count, noun);
    return g_strdup_printf("%u %s, of which %u may share this card, and so be the cause. Figures "
                           "for the run's other processes are lower bounds; oomtrace-replay reads "
                           "all",
                           count, noun, sharers);
}

void left_out_describe(const GArray *all, GPtrArray *lines) {
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    if (left_out_count_passed_over(all))
        g_ptr_array_add(lines, line_for_passed_over(all));
    FOR_EACH(const struct left_out, entry, all)
        if (entry->nearness == NEAR_UNKNOWN && g_hash_table_add(seen, entry->reason))
            g_ptr_array_add(lines, line_for(all, entry->reason));
}
