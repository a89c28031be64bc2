#include "load/parts.h"

#include "base/address_room.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static GMappedFile *map_descriptor(int fd, const char *path, GError **error) {
    struct stat file;
    if (fstat(fd, &file) != 0 || !S_ISREG(file.st_mode)) {
        g_set_error(error, MODEL_ERROR, MODEL_NO_TRACE, "%s: not a regular file", path);
        return NULL;
    }
    g_autoptr(GError) problem = NULL;
    GMappedFile *mapping = g_mapped_file_new_from_fd(fd, false, &problem);
    if (!mapping)
        g_set_error(error, MODEL_ERROR, 0, "%s: %s", path,
                    problem->code == G_FILE_ERROR_NOMEM && address_room() != UNLIMITED_ROOM
                        ? "ulimit -v leaves no room to read it"
                        : problem->message);
    return mapping;
}

static void explain(enum trace_problem problem, const char *path, const struct trace_header *header,
                    GError **error) {
    if (problem == TRACE_NEWER) {
        g_set_error(error, MODEL_ERROR, 0,
                    "%s: trace format version %u is newer than this oomtrace, which reads up to "
                    "%d; upgrade oomtrace",
                    path, header->version, TRACE_VERSION);
        return;
    }
    const char *reason = problem == TRACE_EMPTY        ? "the file is empty"
                         : problem == TRACE_FOREIGN    ? "not an oomtrace trace"
                         : problem == TRACE_HEADER_CUT ? "the trace is cut off inside its header"
                                                       : "the trace's header is damaged";
    g_set_error(error, MODEL_ERROR, problem == TRACE_FOREIGN ? MODEL_NO_TRACE : 0, "%s: %s", path,
                reason);
}

/* The recorder may thin its loose records at any moment, so the mapping gets its own copy of them.
 * False if they changed since the header was read. */
static bool freeze_loose_records(int fd, struct trace_reader *reader) {
    struct trace_header *header = &reader->header, now;
    if (header->header_size < sizeof now || pread(fd, &now, sizeof now, 0) != sizeof now)
        return true;
    size_t from = header->loose_from = now.loose_from;
    if (from >= header->header_size && from < reader->end) {
        uint8_t *loose = (uint8_t *)reader->data + from;
        size_t size = reader->end - from, into_page = (uintptr_t)loose % (size_t)getpagesize();
        if (mprotect(loose - into_page, into_page + size, PROT_READ | PROT_WRITE) != 0 ||
            pread(fd, loose, size, (off_t)from) < 0 || pread(fd, &now, sizeof now, 0) != sizeof now)
            return false;
    }
    return now.rewrites == header->rewrites;
}

static bool open_descriptor(struct parts *parts, int fd, const char *path, GError **error) {
    enum { MOST_ATTEMPTS = 1000 };
    for (int attempt = 0; attempt < MOST_ATTEMPTS; attempt++) {
        g_autoptr(GMappedFile) mapping = map_descriptor(fd, path, error);
        if (!mapping)
            return false;
        g_autoptr(GBytes) content = g_mapped_file_get_bytes(mapping);
        struct trace_reader start;
        enum trace_problem problem =
            trace_reader_open(&start, g_bytes_get_data(content, NULL), g_bytes_get_size(content));
        if (problem != TRACE_SOUND) {
            explain(problem, path, &start.header, error);
            return false;
        }
        if (freeze_loose_records(fd, &start)) {
            *parts = (struct parts){.content = g_steal_pointer(&content), .start = start};
            return true;
        }
    }
    g_set_error(error, MODEL_ERROR, MODEL_REPLACED, "%s: the trace changes too fast to be read",
                path);
    return false;
}

bool parts_open(struct parts *parts, const char *path, GError **error) {
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0) {
        g_set_error(error, MODEL_ERROR, 0, "%s: %s", path, g_strerror(errno));
        return false;
    }
    bool done = open_descriptor(parts, fd, path, error);
    close(fd);
    return done;
}

void parts_leave_out_loose(struct parts *parts) {
    struct trace_reader *start = &parts->start;
    if (start->header.loose_from >= start->offset && start->header.loose_from < start->end)
        start->end = start->header.length = start->header.loose_from;
}

bool parts_extend(struct parts *parts, const char *path, GError **error) {
    struct parts later;
    if (!parts_open(&later, path, error))
        return false;
    if (!trace_reader_extend(&parts->start, later.start.data, later.start.end)) {
        parts_clear(&later);
        g_set_error(error, MODEL_ERROR, MODEL_REPLACED, "%s: the trace was compacted or replaced",
                    path);
        return false;
    }
    parts_clear(parts);
    parts->content = later.content;
    parts->start.header = later.start.header; /* the mapped one may have moved on again */
    parts->generation++;
    return true;
}

void parts_clear(struct parts *parts) { g_bytes_unref(parts->content); }
