#include "record/trace_file.h"

#include "record/analyser.h"
#include "record/notice.h"
#include "record/run_folder.h"
#include "record/startup.h"
#include "trace/settings.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <sys/statfs.h>
#include <sys/utsname.h>
#include <unistd.h>

enum {
    DEFAULT_MAX_SIZE = 128 << 20,
    SMALLEST_MAX_SIZE = 1 << 20,
    MIN_COPY_INTERVAL_US = 60 * 1000 * 1000,
    COPY_INTERVAL_FACTOR = 100,
};

/* Elsewhere a page fault can stall or kill the job, so a type that is not listed is not mapped. */
static bool is_local(const char *folder) {
    static const uint32_t types[] = {
        0xef53 /* ext4 */,      0x58465342 /* XFS */,      0x9123683e /* Btrfs */,
        0x01021994 /* tmpfs */, 0x794c7630 /* overlay */,  0x2fc12fc1 /* ZFS */,
        0xf2f52010 /* F2FS */,  0xca451a4e /* bcachefs */, 0x858458f6 /* ramfs */,
    };
    struct statfs system;
    if (statfs(folder, &system) != 0)
        return false;
    for (size_t i = 0; i < sizeof types / sizeof *types; i++)
        if ((uint32_t)system.f_type == types[i])
            return true;
    return false;
}

static const char *find_local_folder(void) {
    const char *candidates[] = {setting("TMPDIR"), "/tmp", "/var/tmp", "/dev/shm"};
    for (size_t i = 0; i < sizeof candidates / sizeof *candidates; i++)
        if (candidates[i] && candidates[i][0] == '/' && is_local(candidates[i]) &&
            access(candidates[i], W_OK) == 0)
            return candidates[i];
    return NULL;
}

static uint64_t max_size(void) {
    const char *text = setting("OOMTRACE_MAX_SIZE");
    uint64_t bytes = 0;
    const char *problem = text ? size_problem(text, SMALLEST_MAX_SIZE, &bytes) : NULL;
    if (bytes >= SMALLEST_MAX_SIZE)
        return bytes;
    if (text)
        notice("ignoring OOMTRACE_MAX_SIZE=%s: give a size from 1M up, such as 512M or 2G. %s",
               text, problem ?: "It is too small");
    return DEFAULT_MAX_SIZE;
}

static int create_away(struct trace_file *file, const char *local_folder,
                       const struct trace_header *start) {
    int fd = open(file->home, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (fd < 0)
        return errno;
    close(fd);
    static char path[PATH_MAX];
    (void)snprintf(path, sizeof path, "%s/oomtrace-%u-%llx" TRACE_SUFFIX, local_folder, start->pid,
                   (unsigned long long)start->start_realtime_ns);
    int error = trace_writer_create(&file->writer, path, start);
    if (error)
        unlink(file->home);
    return error == EEXIST ? EBUSY : error;
}

int trace_file_create(struct trace_file *file) {
    file->next_copy_us = 0;
    int error = run_folder_make(file->home);
    if (error)
        return error;
    file->is_away = !is_local(file->home);
    const char *local_folder = file->is_away ? find_local_folder() : NULL;
    if (file->is_away && !local_folder)
        return EREMOTE;

    struct utsname system;
    uname(&system);
    struct trace_header start = {.pid = (uint32_t)getpid(),
                                 .start_realtime_ns = startup()->realtime_ns,
                                 .start_monotonic_ns = startup()->monotonic_ns};
    size_t folder_length = strlen(file->home), room = PATH_MAX - folder_length;
    char repeat[16] = "";
    /* A pid comes again after exec, and in each container that shares a named run. */
    for (unsigned attempt = 2; attempt == 2 || error == EEXIST; attempt++) {
        if (snprintf(file->home + folder_length, room, "/%s-%u%s" TRACE_SUFFIX, system.nodename,
                     start.pid, repeat) >= (int)room)
            return ENAMETOOLONG;
        error = local_folder ? create_away(file, local_folder, &start)
                             : trace_writer_create(&file->writer, file->home, &start);
        (void)snprintf(repeat, sizeof repeat, "-%u", attempt);
    }
    if (!error)
        file->writer.max_size = max_size();
    return error;
}

/* The last eighth is room for the next event and all its definitions. */
static bool is_near_bound(const struct trace_file *file) {
    return file->writer.length > file->writer.max_size / 8 * 7;
}

static bool is_copy_due(const struct trace_file *file, uint64_t now_us) {
    return file->is_away && file->writer.time_us && now_us > file->next_copy_us;
}

bool trace_file_needs_upkeep(const struct trace_file *file, uint64_t now_us) {
    return is_near_bound(file) || is_copy_due(file, now_us);
}

const char *trace_file_keep_up(struct trace_file *file) {
    struct trace_writer *writer = &file->writer;
    if (is_near_bound(file)) {
        if (!analyser_run("--live-compact", writer->path) || trace_writer_resume(writer) != 0)
            return "it has reached OOMTRACE_MAX_SIZE, and oomtrace-replay could not shrink it";
        file->compactions++;
        if (writer->length > writer->max_size / 4 * 3)
            return "what is live does not fit in OOMTRACE_MAX_SIZE";
    }
    uint64_t now = microseconds_since_startup();
    if (is_copy_due(file, now)) {
        analyser_run("--live-copy", writer->path);
        uint64_t taken = microseconds_since_startup() - now;
        file->next_copy_us = now + MAX(MIN_COPY_INTERVAL_US, COPY_INTERVAL_FACTOR * taken);
    }
    return NULL;
}
