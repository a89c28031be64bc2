#include "cli/home_copy.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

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
    const char *home = catalog_home_path(process->catalog);
    if (strcmp(home, process->path) == 0)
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
