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
#include <sys/param.h>
#include <sys/utsname.h>
#include <unistd.h>

enum {
    DEFAULT_MAX_SIZE = 128 << 20,
    SMALLEST_MAX_SIZE = 1 << 20,
    MIN_COPY_INTERVAL_US = 60 * 1000 * 1000,
    COPY_INTERVAL_FACTOR = 100,
    CATCH_UP_INTERVAL_US = 10 * 1000,
    QUICK_FAILURE_US = 5 * 1000 * 1000,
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
    file->next_copy_us = file->next_catch_up_us = file->next_compaction_length = 0;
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

/* The last eighth is room for the next event and all its definitions. */
static bool is_compaction_due(const struct trace_file *file) {
    const struct trace_writer *writer = &file->writer;
    return writer->length > writer->room / 8 * 7 && writer->length > file->next_compaction_length &&
           !writer->backlog_error;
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
    return has_been_idle(file, now_us) || is_compaction_due(file) || is_copy_due(file, now_us) ||
           is_catching_up_due(file, now_us);
}

static bool replace_with_compacted(struct trace_writer *writer) {
    static char compacted[PATH_MAX + sizeof COMPACTED_SUFFIX];
    (void)snprintf(compacted, sizeof compacted, "%s" COMPACTED_SUFFIX, writer->path);
    bool is_made = analyser_run_unless_ending("--live-compact", writer->path);
    FILE_WORK;
    if (is_made && !trace_writer_was_emptied(writer) && trace_writer_resume(writer, compacted))
        return true;
    unlink(compacted);
    return false;
}

/* A quick failure may have been for want of a descriptor or a process, so it is tried again. */
static struct trouble compact(struct trace_file *file) {
    struct trace_writer *writer = &file->writer;
    uint64_t start_us = microseconds_since_startup();
    if (replace_with_compacted(writer)) {
        file->compactions++;
        file->next_compaction_length = writer->length / 6 * 7;
        return writer->length > writer->max_size / 4 * 3
                   ? (struct trouble){EFBIG, "what is live does not fit in OOMTRACE_MAX_SIZE"}
                   : (struct trouble){0};
    }
    if (!trace_writer_has_file(writer))
        return EMPTIED;
    file->next_compaction_length = writer->length + writer->length / 32;
    if (analyser_is_ending())
        return (struct trouble){0};
    if (microseconds_since_startup() > start_us + QUICK_FAILURE_US ||
        file->next_compaction_length > writer->max_size / 32 * 31)
        return (struct trouble){EFBIG, "it is full, and oomtrace-replay could not shrink it"};
    return (struct trouble){0};
}

static void copy_home(struct trace_file *file) {
    uint64_t start_us = microseconds_since_startup();
    analyser_run_unless_ending("--live-copy", file->writer.path);
    uint64_t taken_us = microseconds_since_startup() - start_us;
    file->next_copy_us = start_us + MAX(MIN_COPY_INTERVAL_US, COPY_INTERVAL_FACTOR * taken_us);
}

struct trouble trace_file_keep_up(struct trace_file *file, uint64_t now_us) {
    if (trace_writer_was_emptied(&file->writer))
        return EMPTIED;
    if (is_catching_up_due(file, now_us)) {
        file->next_catch_up_us = now_us + CATCH_UP_INTERVAL_US;
        trace_file_catch_up(file, false);
    }
    struct trouble trouble = is_compaction_due(file) ? compact(file) : (struct trouble){0};
    if (!trouble.error && is_copy_due(file, now_us))
        copy_home(file);
    return trouble;
}
