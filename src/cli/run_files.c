#include "cli/run_files.h"

#include "cli/terminal.h"
#include "report/report.h"
#include "trace/process_stat.h"
#include "trace/settings.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

enum { DEFAULT_KEEP = 5, QUIET_US = 10 * 1000 * 1000 };

/* Returns a locked descriptor, or -1. One file for each host, since each has its own clock. */
static int open_stamp(const char *folder, const char *name) {
    g_autofree char *path = g_strdup_printf("%s/.%s-%s", folder, name, g_get_host_name());
    int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    if (fd >= 0)
        flock(fd, LOCK_EX);
    return fd;
}

static void close_stamp(int fd, const void *stamp, size_t size) {
    if (fd < 0)
        return;
    /* Without the stamp, the worst that happens is a repeated or an older report. */
    G_GNUC_UNUSED ssize_t written = stamp ? pwrite(fd, stamp, size, 0) : 0;
    close(fd);
}

static bool save(const char *folder, const char *name, const char *content, GError **error) {
    g_autofree char *path = g_build_filename(folder, name, NULL);
    return g_file_set_contents(path, content, -1, error);
}

/* Ranks that fail together finish in any order. The one that read the traces last knows most. */
bool save_reports(const char *folder, const struct scene *scene, GError **error) {
    struct report_options options = {.top = DEFAULT_TOP};
    g_autofree char *text = report_text(scene, options);
    g_autofree char *json = report_json(scene, options);
    int fd = open_stamp(folder, "saved");
    int64_t saved_us = 0;
    bool is_outdated = fd >= 0 && read(fd, &saved_us, sizeof saved_us) == sizeof saved_us &&
                       saved_us > scene->run->read_at_us && saved_us <= g_get_real_time();
    bool saved = is_outdated || (save(folder, "report.txt", text, error) &&
                                 save(folder, "report.json", json, error));
    close_stamp(fd, is_outdated ? NULL : &scene->run->read_at_us, sizeof saved_us);
    return saved;
}

const char *home_path(const struct process *process) {
    return catalog_fact(process->catalog, "home_path") ?: process->path;
}

/* Records never change between compactions, so only the new ones travel, and the header last. */
static bool append_to_copy(const struct process *process, const char *path) {
    const struct trace_header *header = &process->start.header;
    const char *content = g_bytes_get_data(process->content, NULL);
    int fd = open(path, O_RDWR | O_CLOEXEC);
    if (fd < 0)
        return false;
    struct trace_header old;
    bool done = pread(fd, &old, sizeof old, 0) == sizeof old &&
                old.compactions == header->compactions && old.length <= process->start.end;
    if (done) {
        size_t added = process->start.end - old.length;
        done = pwrite(fd, content + old.length, added, (off_t)old.length) == (ssize_t)added &&
               pwrite(fd, header, sizeof *header, 0) == sizeof *header;
    }
    return close(fd) == 0 && done;
}

bool copy_home(const struct process *process, bool for_good) {
    const char *home = home_path(process);
    if (g_strcmp0(catalog_fact(process->catalog, "local_path"), process->path) != 0)
        return true;
    if (!append_to_copy(process, home)) {
        /* The mapped header may have moved on since it was read. */
        g_autoptr(GString) whole =
            g_string_new_len(g_bytes_get_data(process->content, NULL), (gssize)process->start.end);
        g_string_overwrite_len(whole, 0, (const char *)&process->start.header,
                               sizeof process->start.header);
        if (!g_file_set_contents(home, whole->str, (gssize)whole->len, NULL))
            return false;
    }
    return !for_good || unlink(process->path) == 0;
}

static bool trace_ended_well(const char *path, uint64_t *start_ns) {
    struct trace_header header = {0};
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0)
        return false;
    bool is_ours = read(fd, &header, sizeof header) >= TRACE_MIN_HEADER_SIZE &&
                   memcmp(header.magic, TRACE_MAGIC, sizeof header.magic) == 0;
    close(fd);
    *start_ns = MAX(*start_ns, header.start_realtime_ns);
    return is_ours && header.ending == ENDING_EXITED && header.exit_status == 0;
}

static bool is_housekeeping(const char *name) {
    return strcmp(name, UNNAMED_MARKER) == 0 || strcmp(name, ".gitignore") == 0;
}

struct old_run {
    const char *folder;
    uint64_t start_ns;
    bool may_go_on;
};

/* A folder that was renamed, or has a report or any file of the user's, is not ours to remove. */
static bool ended_well(struct old_run *run) {
    g_autofree char *marker = g_build_filename(run->folder, UNNAMED_MARKER, NULL);
    g_autofree char *note = NULL;
    g_autofree char *own_name = g_path_get_basename(run->folder);
    g_autofree char *first_line = g_strconcat(own_name, "\n", NULL);
    g_autoptr(GDir) directory = g_dir_open(run->folder, 0, NULL);
    if (!directory || g_file_test(run->folder, G_FILE_TEST_IS_SYMLINK) ||
        !g_file_get_contents(marker, &note, NULL, NULL) || !g_str_has_prefix(note, first_line))
        return false;
    for (const char *name = NULL; (name = g_dir_read_name(directory));) {
        g_autofree char *path = g_build_filename(run->folder, name, NULL);
        if (!is_housekeeping(name) &&
            !(g_str_has_suffix(name, TRACE_SUFFIX) && trace_ended_well(path, &run->start_ns)))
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
        if (is_housekeeping(name) || g_str_has_suffix(name, TRACE_SUFFIX))
            unlink(path);
    }
    rmdir(folder);
}

static int newest_first(const void *left, const void *right) {
    const struct old_run *a = left, *b = right;
    return (a->start_ns < b->start_ns) - (a->start_ns > b->start_ns);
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
    for (guint i = 0; i < folders->len; i++) {
        struct old_run run = {.folder = folders->pdata[i]};
        if (ended_well(&run))
            g_array_append_val(runs, run);
    }
    g_array_sort(runs, newest_first);
    for (guint64 i = keep; i < runs->len; i++)
        if (!g_array_index(runs, struct old_run, i).may_go_on)
            remove_run(g_array_index(runs, struct old_run, i).folder);
}

bool claim_screen(const char *folder, uint32_t pid, uint64_t start_us) {
    int fd = open_stamp(folder, "printed");
    struct {
        uint64_t pid, time_us;
    } last = {0}, own = {pid, (uint64_t)g_get_real_time()};
    /* A process that began after that report is a new attempt, not a sibling. */
    bool is_taken = fd >= 0 && read(fd, &last, sizeof last) == sizeof last && last.pid != own.pid &&
                    own.time_us < last.time_us + QUIET_US && start_us < last.time_us;
    close_stamp(fd, is_taken ? NULL : &own, sizeof own);
    return !is_taken;
}
