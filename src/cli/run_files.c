#include "cli/run_files.h"

#include "base/file_lock.h"
#include "cli/own_files.h"
#include "cli/terminal.h"
#include "load/glance.h"
#include "output/json/json.h"
#include "output/text/text.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { QUIET_US = 10 * 1000 * 1000, LOCK_WAIT_MS = 3000 };

#define TEXT_OPENING "oomtrace: "
#define JSON_OPENING "{\n  \"schema\": 1,\n  \"at\""

struct claim {
    uint64_t pid, time_us;
};

/* Returns a locked descriptor, or -1. A stamp is written in place, so it must be no second name of
 * a file, and hold no more than a stamp. */
static int open_in_place(const char *path, size_t size) {
    int fd = open_regular_file(path, O_RDWR | O_CREAT);
    struct stat file;
    if (fd < 0)
        return -1;
    if (fstat(fd, &file) != 0 || file.st_nlink != 1 || (size_t)file.st_size > size) {
        close(fd);
        return -1;
    }
    lock_within(fd, LOCK_WAIT_MS);
    return fd;
}

/* One file for each host, since each has its own clock. */
static int open_stamp(const char *folder, const char *name, size_t size) {
    g_autofree char *path = g_strdup_printf("%s/.%s-%s", folder, name, g_get_host_name());
    return open_in_place(path, size);
}

static void close_stamp(int fd, const void *stamp, size_t size) {
    if (fd < 0)
        return;
    /* Without the stamp, the worst that happens is a repeated or an older report. */
    G_GNUC_UNUSED ssize_t written = stamp ? pwrite(fd, stamp, size, 0) : 0;
    close(fd);
}

/* The folder may be an experiment's own, with a report.json of its results. */
static bool is_users_file(const char *path, const char *opening) {
    struct stat file;
    if (lstat(path, &file) != 0 || !S_ISREG(file.st_mode) || file.st_size == 0)
        return false;
    return !file_opens_with(path, opening);
}

/* It replaces the name, so what a link leads to stays as it is. `error` keeps the first problem. */
static bool save(const char *folder, const char *name, const char *opening, const char *content,
                 GError **error) {
    g_autofree char *path = g_build_filename(folder, name, NULL);
    error = *error ? NULL : error;
    if (!is_users_file(path, opening))
        return g_file_set_contents(path, content, -1, error);
    g_set_error(error, MODEL_ERROR, 0, "%s is a file of your own, and stays as it is", path);
    return false;
}

static bool save_both(const char *folder, const char *text, const char *json, GError **error) {
    bool has_text = save(folder, "report.txt", TEXT_OPENING, text, error);
    return save(folder, "report.json", JSON_OPENING, json, error) && has_text;
}

/* Ranks that fail together finish in any order. The one that read the traces last knows most. */
bool save_reports(const char *folder, const struct diagnosis *diagnosis) {
    const struct scene *scene = diagnosis->scene;
    struct report_options options = {.top = DEFAULT_TOP};
    g_autofree char *text = report_text(diagnosis, options);
    g_autofree char *json = report_json(diagnosis, options);
    int64_t saved_us = 0;
    int fd = open_stamp(folder, "saved", sizeof saved_us);
    bool is_outdated = fd >= 0 && read(fd, &saved_us, sizeof saved_us) == sizeof saved_us &&
                       saved_us > scene->run->read_at_us && saved_us <= g_get_real_time();
    g_autoptr(GError) error = NULL;
    bool saved = is_outdated || save_both(folder, text, json, &error);
    close_stamp(fd, is_outdated ? NULL : &scene->run->read_at_us, sizeof saved_us);
    if (!saved)
        say("oomtrace: the report was not saved: %s", error->message);
    return saved;
}

static bool claim(const char *folder, const char *stamp, uint32_t pid, uint64_t start_us) {
    struct claim last = {0}, own = {pid, (uint64_t)g_get_real_time()};
    int fd = open_stamp(folder, stamp, sizeof last);
    /* A process that began after that report is a new attempt, not a sibling. */
    bool is_taken = fd >= 0 && read(fd, &last, sizeof last) == sizeof last && last.pid != own.pid &&
                    own.time_us < last.time_us + QUIET_US && start_us < last.time_us;
    close_stamp(fd, is_taken ? NULL : &own, sizeof own);
    return !is_taken;
}

bool claim_screen(const char *folder, uint32_t pid, uint64_t start_us) {
    return claim(folder, "printed", pid, start_us);
}

bool claim_saving(const char *folder, uint32_t pid, uint64_t start_us) {
    return claim(folder, "saving", pid, start_us);
}

bool claim_warning(const char *folder, uint32_t pid, uint64_t start_us) {
    struct claim last = {0}, own = {pid, (uint64_t)g_get_real_time()};
    g_autofree char *path = g_build_filename(folder, WARNED_STAMP, NULL);
    int fd = open_in_place(path, sizeof last);
    /* With no stamp, every look would warn again. */
    bool is_won = fd >= 0 &&
                  (read(fd, &last, sizeof last) != sizeof last || last.time_us < start_us) &&
                  pwrite(fd, &own, sizeof own, 0) == sizeof own;
    close_stamp(fd, NULL, 0);
    return is_won;
}

void mark_trouble(const struct process *process, const struct refusal *failure) {
    uint64_t time_us = failure ? failure->time_us : process->sticky.time_us;
    struct trouble_mark mark = {process->header.start_realtime_ns,
                                process_wall_us(process, time_us), failure != NULL};
    g_autofree char *path = trouble_mark_path(catalog_home_path(process->catalog));
    close_stamp(open_in_place(path, sizeof mark), &mark, sizeof mark);
}

bool is_own_report(const char *path) {
    g_autofree char *name = g_path_get_basename(path);
    return (strcmp(name, "report.txt") == 0 && file_opens_with(path, TEXT_OPENING)) ||
           (strcmp(name, "report.json") == 0 && file_opens_with(path, JSON_OPENING));
}

bool is_own_stamp(const char *path) {
    g_autofree char *name = g_path_get_basename(path);
    char content[sizeof(struct trouble_mark) + 1];
    ssize_t size = read_regular_file(path, content, sizeof content);
    if (name[0] == '.' && g_str_has_suffix(name, TRACE_SUFFIX TROUBLE_MARK_SUFFIX))
        return size == sizeof(struct trouble_mark);
    if (g_str_has_prefix(name, ".saved-"))
        return size == sizeof(int64_t);
    return (g_str_has_prefix(name, ".printed-") || g_str_has_prefix(name, ".saving-") ||
            strcmp(name, WARNED_STAMP) == 0) &&
           size == sizeof(struct claim);
}
