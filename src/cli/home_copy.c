#include "cli/home_copy.h"

#include "base/folder.h"
#include "cli/own_files.h"
#include "load/run.h"
#include "trace/writer.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* A report's copy can overtake one that is made in the background. */
static bool is_later(const struct trace_header *copied, const struct trace_header *read) {
    return copied->compactions != read->compactions ? copied->compactions > read->compactions
           : copied->rewrites != read->rewrites     ? copied->rewrites > read->rewrites
                                                    : copied->length > read->length;
}

/* Records never change unless the header says so. So only the new ones travel, and the header last.
 */
static bool append_to_copy(const struct process *process, const char *path) {
    const struct trace_header *header = &process->header;
    const char *content = g_bytes_get_data(process->parts.content, NULL);
    int fd = open_regular_file(path, O_RDWR);
    if (fd < 0)
        return false;
    struct trace_header old;
    bool is_same =
        pread(fd, &old, sizeof old, 0) == sizeof old && trace_is_same_process(&old, header);
    if (is_same && is_later(&old, header))
        return close(fd) == 0;
    bool done = is_same && old.compactions == header->compactions &&
                old.rewrites == header->rewrites && old.length <= process->end_offset;
    if (done) {
        size_t added = process->end_offset - old.length;
        done = pwrite(fd, content + old.length, added, (off_t)old.length) == (ssize_t)added &&
               pwrite(fd, header, sizeof *header, 0) == sizeof *header;
    }
    return close(fd) == 0 && done;
}

bool copy_home(const struct process *process, bool for_good) {
    const char *home = catalog_home_path(process->catalog);
    if (strcmp(home, process->path) == 0)
        return true;
    if (!append_to_copy(process, home)) {
        /* The mapped header may have moved on since it was read. */
        g_autoptr(GString) whole = g_string_new_len(g_bytes_get_data(process->parts.content, NULL),
                                                    (gssize)process->end_offset);
        g_string_overwrite_len(whole, 0, (const char *)&process->header, sizeof process->header);
        if (!g_file_set_contents(home, whole->str, (gssize)whole->len, NULL))
            return false;
    }
    return !for_good || unlink(process->path) == 0;
}

bool copy_trace_home(const char *trace, bool for_good) {
    struct process *process = process_load_outline(trace);
    bool done = process && copy_home(process, for_good);
    g_clear_pointer(&process, process_free);
    return done;
}

/* A process in another container may look dead from here. */
static bool is_own_and_unused(const char *path) {
    struct stat file;
    return lstat(path, &file) == 0 && file.st_uid == geteuid() && file_use(path) == UNUSED;
}

void bring_orphans_home(const char *trace) {
    g_autofree char *folder = g_path_get_dirname(trace);
    g_autofree char *prefix = g_build_filename(folder, LOCAL_TRACE_PREFIX, NULL);
    g_autoptr(GPtrArray) paths = folder_entries(folder, TRACE_SUFFIX, NULL);
    FOR_EACH(const char, path, paths) {
        if (!g_str_has_prefix(path, prefix) || !is_own_and_unused(path))
            continue;
        struct process *orphan = process_load_outline(path);
        if (orphan && !orphan->running &&
            g_strcmp0(catalog_fact(orphan->catalog, "local_path"), path) == 0) {
            g_autofree char *compacted = g_strconcat(path, COMPACTED_SUFFIX, NULL);
            unlink(compacted);
            copy_home(orphan, true);
        }
        g_clear_pointer(&orphan, process_free);
    }
}
