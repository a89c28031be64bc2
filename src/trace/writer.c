#include "trace/writer.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MIN_GROWTH = 16 << 10, MAX_GROWTH = 1 << 20 };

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

static void drop_window(struct trace_writer *writer) {
    if (writer->window)
        munmap(writer->window, writer->window_end - writer->window_start);
    writer->window = NULL;
}

static __attribute__((cold, noinline)) int move_window(struct trace_writer *writer, size_t needed) {
    uint64_t page = (uint64_t)getpagesize();
    uint64_t growth = MIN(MAX(writer->length, MIN_GROWTH), MAX_GROWTH);
    uint64_t start = writer->length / page * page;
    uint64_t end = (writer->length + needed + growth) / page * page;
    if (writer->max_size)
        end = MIN(end, writer->max_size);
    if (end < writer->length + needed)
        return EFBIG;

    int fd = open(writer->path, O_RDWR | O_CLOEXEC | O_NOFOLLOW);
    if (fd < 0)
        return errno;
    struct stat file;
    void *window = NULL;
    bool same_file = fstat(fd, &file) == 0 && file.st_ino == writer->inode;
    int error = same_file ? claim_and_map(fd, start, end, &window) : ESTALE;
    close(fd);
    if (error)
        return error;

    drop_window(writer);
    writer->window = window;
    writer->window_start = start;
    writer->window_end = end;
    return 0;
}

int trace_writer_create(struct trace_writer *writer, const char *path,
                        const struct trace_header *start) {
    *writer = (struct trace_writer){.length = sizeof *start};
    if (snprintf(writer->path, sizeof writer->path, "%s", path) >= (int)sizeof writer->path)
        return ENAMETOOLONG;
    int fd = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (fd < 0)
        return errno;
    struct stat file = {0};
    void *mapping = NULL;
    int error = fstat(fd, &file) == 0 ? claim_and_map(fd, 0, sizeof *start, &mapping) : errno;
    close(fd);
    if (error || !mapping) {
        unlink(path);
        return error;
    }

    struct trace_header header = *start;
    memcpy(header.magic, TRACE_MAGIC, sizeof header.magic);
    header.version = TRACE_VERSION;
    header.header_size = sizeof header;
    header.length = sizeof header;
    writer->inode = file.st_ino;
    writer->header = mapping;
    *writer->header = header;
    return 0;
}

/* Writes the type and the time, and points `next` after them. */
static int begin_record(struct trace_writer *writer, uint8_t type, uint64_t time_us,
                        size_t field_bytes, uint8_t **next) {
    size_t most = 1 + 2 * VARINT_MAX_BYTES + field_bytes;
    int error = writer->length + most > writer->window_end ? move_window(writer, most) : 0;
    if (error)
        return error;
    uint8_t *record = writer->window + (writer->length - writer->window_start);
    uint64_t elapsed = time_us - writer->time_us;
    writer->time_us = time_us;
    *record = type;
    *next = record + 1 + varint_put(record + 1, elapsed);
    return 0;
}

static void end_record(struct trace_writer *writer, const uint8_t *end) {
    writer->length = writer->window_start + (uint64_t)(end - writer->window);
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
    if (type < RECORD_DEFINITION_END)
        writer->definitions[type]++;
    end_record(writer, next + fields->length);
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

void trace_writer_close(struct trace_writer *writer) {
    drop_window(writer);
    if (writer->header)
        munmap(writer->header, sizeof *writer->header);
    *writer = (struct trace_writer){0};
}

struct hand_over {
    uint64_t time_us, block_address;
    uint32_t definitions[RECORD_DEFINITION_END];
};

int trace_writer_hand_over(const struct trace_writer *writer) {
    struct hand_over note = {writer->time_us, writer->block_address, {0}};
    memcpy(note.definitions, writer->definitions, sizeof note.definitions);
    int fd = open(writer->path, O_WRONLY | O_CLOEXEC);
    if (fd < 0)
        return errno;
    bool done = pwrite(fd, &note, sizeof note, (off_t)writer->length) == sizeof note &&
                ftruncate(fd, (off_t)(writer->length + sizeof note)) == 0;
    int error = done ? 0 : errno;
    close(fd);
    return error;
}

int trace_writer_resume(struct trace_writer *writer) {
    int fd = open(writer->path, O_RDWR | O_CLOEXEC | O_NOFOLLOW);
    if (fd < 0)
        return errno;
    struct stat file;
    struct trace_header header;
    struct hand_over note;
    /* The header keeps its address, since _exit writes to it without a lock. */
    bool done = fstat(fd, &file) == 0 && pread(fd, &header, sizeof header, 0) == sizeof header &&
                header.compactions == writer->header->compactions + 1 &&
                pread(fd, &note, sizeof note, (off_t)header.length) == sizeof note &&
                mmap(writer->header, sizeof header, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED,
                     fd, 0) != MAP_FAILED;
    close(fd);
    if (!done)
        return ESTALE;
    drop_window(writer);
    writer->window_end = 0;
    writer->inode = file.st_ino;
    writer->length = header.length;
    writer->time_us = note.time_us;
    writer->block_address = note.block_address;
    memcpy(writer->definitions, note.definitions, sizeof note.definitions);
    return 0;
}
