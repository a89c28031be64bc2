#include "cli/run_files.h"

#include "report/report.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

enum { QUIET_US = 10 * 1000 * 1000 };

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
