#include "cli/replay/old_runs.h"

#include "base/folder.h"
#include "base/numbers.h"
#include "cli/own_files.h"
#include "cli/run_files.h"
#include "cli/terminal.h"
#include "symbols/sidecar.h"
#include "system/process_stat.h"
#include "system/settings.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { DEFAULT_KEEP = 5, NOTE_SIZE = NAME_MAX + 1 + PROCESS_IDENTITY_SIZE };

static bool file_ended_well(const char *path, uint64_t *start_ns) {
    struct trace_header header = {0};
    bool is_ours = read_regular_file(path, &header, sizeof header) >= TRACE_MIN_HEADER_SIZE &&
                   memcmp(header.magic, TRACE_MAGIC, sizeof header.magic) == 0;
    *start_ns = MAX(*start_ns, header.start_realtime_ns);
    return is_ours && trace_ended_well(&header);
}

static bool is_housekeeping(const char *name) {
    return strcmp(name, UNNAMED_MARKER) == 0 || strcmp(name, ".gitignore") == 0 ||
           strcmp(name, WARNED_STAMP) == 0;
}

/* One with no trace of the same name is the user's. */
static bool is_sidecar(const char *path) {
    if (!g_str_has_suffix(path, SIDECAR_SUFFIX))
        return false;
    g_autofree char *trace =
        g_strdup_printf("%.*s" TRACE_SUFFIX, (int)(strlen(path) - strlen(SIDECAR_SUFFIX)), path);
    return g_file_test(trace, G_FILE_TEST_EXISTS);
}

struct old_run {
    const char *folder;
    uint64_t start_ns;
    bool may_go_on;
};

static bool is_named_by(const char *folder, const char *marker_name) {
    g_autofree char *marker = g_build_filename(folder, marker_name, NULL);
    g_autofree char *own_name = g_path_get_basename(folder);
    g_autofree char *first_line = g_strconcat(own_name, "\n", NULL);
    char note[NOTE_SIZE] = "";
    ssize_t length = read_regular_file(marker, note, sizeof note - 1);
    return length == 0 || g_str_has_prefix(note, first_line); /* a full disk leaves it empty */
}

bool run_is_where_it_was_made(const char *folder) {
    return is_named_by(folder, UNNAMED_MARKER) || is_named_by(folder, NAMED_MARKER);
}

/* A folder that was renamed, or has a report or any file of the user's, is not ours to remove. */
static bool ended_well(struct old_run *run) {
    g_autofree char *marker = g_build_filename(run->folder, UNNAMED_MARKER, NULL);
    char note[NOTE_SIZE] = "";
    g_autofree char *own_name = g_path_get_basename(run->folder);
    g_autofree char *first_line = g_strconcat(own_name, "\n", NULL);
    g_autoptr(GDir) directory = g_dir_open(run->folder, 0, NULL);
    if (!directory || g_file_test(run->folder, G_FILE_TEST_IS_SYMLINK) ||
        read_regular_file(marker, note, sizeof note - 1) < 0 || !g_str_has_prefix(note, first_line))
        return false;
    for (const char *name = NULL; (name = g_dir_read_name(directory));) {
        g_autofree char *path = g_build_filename(run->folder, name, NULL);
        if (!is_housekeeping(name) && !is_sidecar(path) &&
            !(g_str_has_suffix(name, TRACE_SUFFIX) && file_ended_well(path, &run->start_ns)))
            return false;
    }
    char identity[PROCESS_IDENTITY_SIZE];
    const char *pid = strrchr(run->folder, '-');
    run->may_go_on = pid && process_identity((pid_t)strtol(pid + 1, NULL, 10), identity) &&
                     strcmp(identity, note + strlen(first_line)) == 0;
    return run->start_ns > 0;
}

static void remove_run(const char *folder) {
    g_autoptr(GDir) directory = g_dir_open(folder, 0, NULL);
    for (const char *name = NULL; directory && (name = g_dir_read_name(directory));) {
        g_autofree char *path = g_build_filename(folder, name, NULL);
        if (is_housekeeping(name) || g_str_has_suffix(name, TRACE_SUFFIX) ||
            g_str_has_suffix(name, SIDECAR_SUFFIX))
            unlink(path);
    }
    rmdir(folder);
}

static int newest_first(const void *left, const void *right) {
    const struct old_run *a = left, *b = right;
    return descending(a->start_ns, b->start_ns);
}

void remove_old_runs(const char *folder) {
    guint64 keep = DEFAULT_KEEP;
    g_autofree char *wanted = g_strstrip(g_strdup(setting("OOMTRACE_KEEP") ?: ""));
    if (*wanted && !g_ascii_string_to_unsigned(wanted, 10, 0, G_MAXUINT64, &keep, NULL)) {
        say("oomtrace: removing no old runs: OOMTRACE_KEEP=%s is not a whole number", wanted);
        return;
    }
    g_autofree char *parent = g_path_get_dirname(folder);
    g_autoptr(GPtrArray) folders = folder_entries(parent, "", NULL);
    g_autoptr(GArray) runs = g_array_new(false, false, sizeof(struct old_run));
    FOR_EACH(const char, path, folders) {
        struct old_run run = {.folder = path};
        if (ended_well(&run))
            g_array_append_val(runs, run);
    }
    g_array_sort(runs, newest_first);
    for (guint64 i = keep; i < runs->len; i++)
        if (!g_array_index(runs, struct old_run, i).may_go_on)
            remove_run(g_array_index(runs, struct old_run, i).folder);
}
