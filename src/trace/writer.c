#include "trace/writer.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <unistd.h>

enum { MIN_GROWTH = 16 << 10, MAX_GROWTH = 1 << 20, MAX_BACKLOG = 16 << 20 };

/* However urgent a backlog is, it takes no more than this part of what is free. */
enum { BACKLOG_SHARE = 4 };

static uint64_t free_bytes(int fd) {
    struct statfs disk;
    bool is_known = fstatfs(fd, &disk) == 0 && disk.f_blocks;
    return is_known ? disk.f_bavail * (uint64_t)disk.f_frsize : UINT64_MAX / 4;
}

/* Blocks are claimed before they are mapped, which makes a full disk an error and not SIGBUS. */
static int claim_and_map(int fd, uint64_t start, uint64_t end, void **mapping) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && end > limit.rlim_cur)
        return EFBIG; /* trying would raise SIGXFSZ */
    int error = posix_fallocate(fd, (off_t)start, (off_t)(end - start));
    if (error)
        return error;
    *mapping = mmap(NULL, end - start, PROT_READ | PROT_WRITE, MAP_SHARED, fd, (off_t)start);
    return *mapping == MAP_FAILED ? errno : 0;
}

static void replace_window(struct trace_writer *writer, struct trace_window window) {
    if (writer->window.bytes)
        munmap(writer->window.bytes, writer->window.end - writer->window.start);
    writer->window = window;
}

/* A disk that has just filled still gives a little, so that compaction gets its turn. For the same
 * reason a backlog may take the file past its share. */
static uint64_t allowed_size(struct trace_writer *writer, uint64_t size, uint64_t spare,
                             uint64_t least, bool is_urgent) {
    uint64_t share = (size + spare) / writer->disk_share;
    uint64_t allowed = MAX(share, MIN(writer->room, least + MIN_GROWTH));
    writer->room = MIN(writer->max_size, share);
    writer->most_room = MAX(writer->most_room, writer->room);
    if (writer->backlog_error) {
        uint64_t most = is_urgent ? UINT64_MAX : MAX(2 * share, writer->most_room);
        allowed = MAX(share, MIN(MIN(most, least + MIN_GROWTH), size + spare / BACKLOG_SHARE));
    }
    return MIN(writer->max_size, allowed);
}

/* A fault in the middle of a step costs three times as much. Before Linux 5.14 this fails. */
static void fault_in_free_part(const struct trace_writer *writer,
                               const struct trace_window *window) {
    enum { POPULATE_WRITE = 23 }; /* MADV_POPULATE_WRITE, which older headers lack */
    uint64_t page = (uint64_t)getpagesize(), from = writer->header->length / page * page;
    (void)madvise(window->bytes + (from - window->start), window->end - from, POPULATE_WRITE);
}

/* Maps the file from the end of its records to `least` or further. */
static int map_file(struct trace_writer *writer, uint64_t least, bool is_urgent,
                    struct trace_window *window) {
    if (least > writer->max_size)
        return EFBIG;
    int fd = open(writer->path, O_RDWR | O_CLOEXEC | O_NOFOLLOW);
    if (fd < 0)
        return errno ?: EIO; /* never 0, which would mean that there is a window */
    struct stat file;
    int error = fstat(fd, &file) == 0 && file.st_ino == writer->inode ? 0 : ESTALE;
    if (!error) {
        uint64_t page = (uint64_t)getpagesize();
        uint64_t growth = MIN(MAX(writer->length, MIN_GROWTH), MAX_GROWTH);
        window->start = (writer->header->loose_from ?: writer->header->length) / page * page;
        uint64_t allowed =
            allowed_size(writer, (uint64_t)file.st_size, free_bytes(fd), least, is_urgent);
        window->end = MIN((least + growth) / page * page, allowed);
        error = window->end < least
                    ? ENOSPC
                    : claim_and_map(fd, window->start, window->end, (void **)&window->bytes);
    }
    close(fd);
    if (!error)
        fault_in_free_part(writer, window);
    return error;
}

int trace_writer_hold_back(struct trace_writer *writer, int error) {
    bool may_pass = error == EMFILE || error == ENFILE || error == ENOSPC || error == EDQUOT ||
                    error == ENOMEM || error == EAGAIN || error == EINTR || error == EIO;
    if (!writer->may_hold_back || !may_pass)
        return error;
    uint64_t end = MIN(writer->length + MAX_BACKLOG, writer->max_size);
    void *backlog = mmap(NULL, end - writer->length, PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (backlog == MAP_FAILED)
        return error;
    replace_window(writer, (struct trace_window){backlog, writer->length, end});
    writer->backlog_error = error;
    if (writer->header->ending == ENDING_NONE) /* a destructor's frees are no loss */
        writer->header->stop_errno = (uint32_t)error;
    return 0;
}

int trace_writer_catch_up(struct trace_writer *writer, bool is_urgent) {
    struct trace_window window = {0};
    int error =
        writer->backlog_error ? map_file(writer, writer->length + 1, is_urgent, &window) : 0;
    if (error || !window.bytes)
        return error;
    memcpy(window.bytes + (writer->window.start - window.start), writer->window.bytes,
           writer->length - writer->window.start);
    replace_window(writer, window);
    __atomic_store_n(&writer->header->length, writer->length, __ATOMIC_RELEASE);
    writer->header->stop_errno = 0;
    writer->backlog_error = 0;
    return 0;
}

__attribute__((cold, noinline)) int trace_writer_make_room(struct trace_writer *writer,
                                                           size_t needed) {
    if (writer->backlog_error)
        return writer->backlog_error;
    struct trace_window window = {0};
    int error = map_file(writer, writer->length + needed, false, &window);
    if (!error)
        replace_window(writer, window);
    return error && needed < MAX_BACKLOG ? trace_writer_hold_back(writer, error) : error;
}

int trace_writer_map_loose(struct trace_writer *writer, size_t needed) {
    if (writer->window.start <= writer->header->loose_from && trace_writer_has_room(writer, needed))
        return 0;
    struct trace_window window = {0};
    int error = map_file(writer, writer->length + needed, false, &window);
    if (!error)
        replace_window(writer, window);
    return error;
}

void trace_writer_begin(struct trace_writer *writer, const struct trace_header *start,
                        uint64_t max_size) {
    *writer = (struct trace_writer){.header = &writer->header_without_file,
                                    .header_without_file = *start,
                                    .length = sizeof *start,
                                    .max_size = max_size,
                                    .disk_share = 2,
                                    .room = max_size};
    memcpy(writer->header->magic, TRACE_MAGIC, sizeof start->magic);
    writer->header->version = TRACE_VERSION;
    writer->header->header_size = sizeof *start;
    writer->header->length = sizeof *start;
}

bool trace_writer_begin_in_memory(struct trace_writer *writer, struct trace_position start,
                                  size_t room) {
    void *bytes = mmap(NULL, room, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (bytes == MAP_FAILED)
        return false;
    *writer = (struct trace_writer){.header = &writer->header_without_file,
                                    .window = {bytes, start.offset, start.offset + room},
                                    .length = start.offset,
                                    .time_us = start.time_us,
                                    .block_address = start.block_address};
    return true;
}

int trace_writer_make_file(struct trace_writer *writer, const char *path, mode_t mode) {
    if (snprintf(writer->path, sizeof writer->path, "%s", path) >= (int)sizeof writer->path)
        return ENAMETOOLONG;
    int fd = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (fd < 0)
        return errno;
    struct stat file = {0};
    struct trace_header *header = NULL;
    int error = fstat(fd, &file) != 0 ? errno
                : free_bytes(fd) / writer->disk_share < (uint64_t)getpagesize()
                    ? ENOSPC
                    : claim_and_map(fd, 0, sizeof *header, (void **)&header);
    close(fd);
    if (error || !header) {
        unlink(path);
        return error;
    }
    *header = *writer->header;
    writer->header = header;
    writer->inode = file.st_ino;
    return 0;
}

bool trace_writer_was_emptied(struct trace_writer *writer) {
    struct stat file;
    uint64_t mapped_end = writer->backlog_error ? writer->window.start : writer->length;
    if (!trace_writer_has_file(writer) || stat(writer->path, &file) != 0 ||
        file.st_ino != writer->inode || (uint64_t)file.st_size >= mapped_end)
        return false;
    writer->header = &writer->header_without_file;
    return true;
}

void trace_writer_let_go(struct trace_writer *writer) {
    replace_window(writer, (struct trace_window){0});
    struct trace_header *header = writer->header;
    if (!trace_writer_has_file(writer))
        return;
    writer->header_without_file = *header;
    writer->header = &writer->header_without_file;
    /* Another thread may still have its address. */
    (void)mmap(header, sizeof *header, PROT_READ | PROT_WRITE,
               MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
}

void trace_writer_close(struct trace_writer *writer) {
    replace_window(writer, (struct trace_window){0});
    if (trace_writer_has_file(writer))
        munmap(writer->header, sizeof *writer->header);
    *writer = (struct trace_writer){0};
}

/* Writes the type and the time, and points `next` after them. */
static int begin_record(struct trace_writer *writer, uint8_t type, uint64_t time_us,
                        size_t field_bytes, uint8_t **next) {
    size_t most = trace_record_bound(field_bytes);
    int error = trace_writer_has_room(writer, most) ? 0 : trace_writer_make_room(writer, most);
    if (error)
        return error;
    uint8_t *record = writer->window.bytes + (writer->length - writer->window.start);
    uint64_t elapsed = time_us - writer->time_us;
    writer->time_us = time_us;
    *record = type;
    *next = record + 1 + varint_put(record + 1, elapsed);
    return 0;
}

static void end_record(struct trace_writer *writer, const uint8_t *end) {
    writer->length = writer->window.start + (uint64_t)(end - writer->window.bytes);
    if (!writer->backlog_error)
        __atomic_store_n(&writer->header->length, writer->length, __ATOMIC_RELEASE);
}

int trace_writer_append(struct trace_writer *writer, uint8_t type, uint64_t time_us,
                        const struct encoder *fields) {
    uint8_t *next = NULL;
    int error =
        fields->failed ? ENOMEM : begin_record(writer, type, time_us, fields->length, &next);
    if (error)
        return error;
    next += varint_put(next, fields->length);
    memcpy(next, fields->data, fields->length);
    uint64_t length_before = writer->length;
    end_record(writer, next + fields->length);
    if (type < RECORD_DEFINITION_END) {
        writer->definitions[type]++;
        writer->definition_bytes += writer->length - length_before;
    }
    return 0;
}

int trace_writer_append_numbers(struct trace_writer *writer, uint8_t type, uint64_t time_us,
                                const uint64_t *numbers, size_t count) {
    enum { MOST_WITH_ONE_LENGTH_BYTE = 0x7f / VARINT_MAX_BYTES };
    if (count > MOST_WITH_ONE_LENGTH_BYTE)
        return E2BIG;
    uint8_t *length = NULL;
    int error = begin_record(writer, type, time_us, count * VARINT_MAX_BYTES, &length);
    if (error)
        return error;
    uint8_t *fields = length + 1, *next = fields;
    for (size_t i = 0; i < count; i++)
        next += varint_put(next, numbers[i]);
    *length = (uint8_t)(next - fields);
    end_record(writer, next);
    return 0;
}
