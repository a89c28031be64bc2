#include "record/core/trace_file.h"

#include "record/core/run_folder.h"
#include "record/process/analyser.h"
#include "record/process/lock.h"
#include "record/process/notice.h"
#include "record/process/startup.h"
#include "system/local_folder.h"
#include "system/settings.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

enum {
    DEFAULT_MAX_SIZE = 128 << 20,
    SMALLEST_MAX_SIZE = 1 << 20,
    COPY_INTERVAL_US = 60 * 1000 * 1000,
    CATCH_UP_INTERVAL_US = 10 * 1000,
    IDLE_US = 500,
    DISK_SHARE = 16, /* the rest is the program's */
};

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

/* Others can list a temporary folder, whatever the run's own allows. */
static int create_away(struct trace_file *file, const char *local_folder) {
    int fd = open(file->home, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (fd < 0)
        return errno;
    close(fd);
    static char path[PATH_MAX];
    const struct trace_header *header = file->writer.header;
    (void)snprintf(path, sizeof path, "%s/" LOCAL_TRACE_PREFIX "%u-%llx" TRACE_SUFFIX, local_folder,
                   header->pid, (unsigned long long)header->start_realtime_ns);
    int error = trace_writer_make_file(&file->writer, path, 0600);
    if (error)
        unlink(file->home);
    return error == EEXIST ? EBUSY : error;
}

/* A pid comes again after exec, and in each container that shares a named run. */
static int make_file(struct trace_file *file, const char *local_folder) {
    struct utsname system;
    uname(&system);
    size_t room = PATH_MAX - file->folder_length;
    char repeat[16] = "";
    int error = EEXIST;
    for (unsigned attempt = 2; error == EEXIST; attempt++) {
        if (snprintf(file->home + file->folder_length, room, "/%s-%u%s" TRACE_SUFFIX,
                     system.nodename, file->writer.header->pid, repeat) >= (int)room)
            return ENAMETOOLONG;
        error = local_folder ? create_away(file, local_folder)
                             : trace_writer_make_file(&file->writer, file->home, 0666);
        (void)snprintf(repeat, sizeof repeat, "-%u", attempt);
    }
    return error;
}

int trace_file_create(struct trace_file *file) {
    file->next_copy_us = file->next_catch_up_us = 0;
    compaction_reset(&file->compaction);
    struct trace_header start = {.pid = (uint32_t)getpid(),
                                 .start_realtime_ns = startup()->realtime_ns,
                                 .start_monotonic_ns = startup()->monotonic_ns};
    trace_writer_begin(&file->writer, &start, max_size());
    file->writer.may_hold_back = true;
    file->writer.disk_share = DISK_SHARE;
    int error = run_folder_make(file->home);
    if (error)
        return error;
    file->folder_length = strlen(file->home);
    file->is_away = !folder_is_local(file->home);
    if (!file->is_away)
        return trace_writer_hold_back(&file->writer, make_file(file, NULL));
    const char *local_folder = local_temporary_folder();
    return local_folder ? make_file(file, local_folder) : EREMOTE;
}

int trace_file_catch_up(struct trace_file *file, bool is_urgent) {
    if (!file->writer.backlog_error)
        return 0;
    FILE_WORK;
    int error = trace_writer_has_file(&file->writer) ? 0 : make_file(file, NULL);
    return error ?: trace_writer_catch_up(&file->writer, is_urgent);
}

static bool is_catching_up_due(const struct trace_file *file, uint64_t now_us) {
    return file->writer.backlog_error && now_us > file->next_catch_up_us;
}

static bool is_copy_due(const struct trace_file *file, uint64_t now_us) {
    return file->is_away && file->writer.time_us && now_us > file->next_copy_us;
}

/* Emptying the file under its mapping kills the program at its next record. A check at each record
 * would cost more than the record, but most of a job's time passes in gaps between them. */
static bool has_been_idle(const struct trace_file *file, uint64_t now_us) {
    return now_us > file->writer.time_us + IDLE_US;
}

bool trace_file_needs_upkeep(const struct trace_file *file, uint64_t now_us) {
    return has_been_idle(file, now_us) ||
           compaction_needs_upkeep(&file->compaction, &file->writer, now_us) ||
           is_copy_due(file, now_us) || is_catching_up_due(file, now_us);
}

/* The first copy is waited for: it is tiny, and tells a reader where the trace is. */
static void copy_home(struct trace_file *file, uint64_t now_us) {
    bool is_first = file->next_copy_us == 0;
    file->next_copy_us = now_us + COPY_INTERVAL_US;
    if (is_first) {
        analyser_run("--live-copy", file->writer.path, NULL);
        return;
    }
    if (errand_state(&file->copy) != ERRAND_RUNNING)
        errand_end(&file->copy);
    errand_begin(&file->copy, "--live-copy", file->writer.path, NULL);
}

struct trouble trace_file_keep_up(struct trace_file *file, uint64_t now_us) {
    if (trace_writer_was_emptied(&file->writer))
        return EMPTIED;
    if (is_catching_up_due(file, now_us)) {
        file->next_catch_up_us = now_us + CATCH_UP_INTERVAL_US;
        trace_file_catch_up(file, false);
    }
    struct trouble trouble = compaction_needs_upkeep(&file->compaction, &file->writer, now_us)
                                 ? compaction_keep_up(&file->compaction, &file->writer)
                                 : NO_TROUBLE;
    if (!trouble.error && is_copy_due(file, now_us))
        copy_home(file, now_us);
    return trouble;
}
