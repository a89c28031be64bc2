#include "trace/successor.h"

#include "trace/copy.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

struct note {
    struct succession succession;
    uint64_t time_us, block_address, definition_bytes;
    uint32_t definitions[RECORD_DEFINITION_END];
};

int successor_hand_over(const struct trace_writer *writer, const struct succession *succession) {
    struct note note = {
        *succession, writer->time_us, writer->block_address, writer->definition_bytes, {0}};
    memcpy(note.definitions, writer->definitions, sizeof note.definitions);
    int fd = open(writer->path, O_WRONLY | O_CLOEXEC | O_NOFOLLOW);
    if (fd < 0)
        return errno;
    bool done = pwrite(fd, &note, sizeof note, (off_t)writer->length) == sizeof note &&
                ftruncate(fd, (off_t)(writer->length + sizeof note)) == 0;
    int error = done ? 0 : errno ?: EIO;
    close(fd);
    return error;
}

static int adopt(struct successor *successor, const struct trace_writer *old, int fd) {
    struct stat file;
    struct trace_header header;
    struct note note;
    if (fstat(fd, &file) != 0 || pread(fd, &header, sizeof header, 0) != sizeof header ||
        pread(fd, &note, sizeof note, (off_t)header.length) != sizeof note ||
        note.succession.inode != old->inode || note.succession.position.offset > old->length)
        return ESTALE;
    void *mapped = mmap(NULL, sizeof header, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (mapped == MAP_FAILED)
        return errno;
    struct trace_writer *writer = &successor->writer;
    writer->header = mapped;
    writer->inode = file.st_ino;
    writer->length = header.length;
    writer->time_us = note.time_us;
    writer->block_address = note.block_address;
    writer->definition_bytes = note.definition_bytes;
    memcpy(writer->definitions, note.definitions, sizeof note.definitions);
    successor->succession = note.succession;
    return 0;
}

int successor_open(struct successor *successor, const struct trace_writer *old, const char *path) {
    *successor = (struct successor){0};
    trace_writer_begin(&successor->writer, old->header, old->max_size);
    if (snprintf(successor->writer.path, PATH_MAX, "%s", path) >= PATH_MAX)
        return ENAMETOOLONG;
    int fd = open(path, O_RDWR | O_CLOEXEC | O_NOFOLLOW);
    if (fd < 0)
        return errno;
    int error = adopt(successor, old, fd);
    close(fd);
    return error;
}

/* Returns NULL and sets errno if it cannot. */
static void *map_to_read(const struct trace_writer *writer, uint64_t start, uint64_t end) {
    int fd = open(writer->path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW);
    if (fd < 0)
        return NULL;
    struct stat file;
    void *mapping = MAP_FAILED;
    errno = ESTALE;
    if (fstat(fd, &file) == 0 && file.st_ino == writer->inode && (uint64_t)file.st_size >= end)
        mapping = mmap(NULL, end - start, PROT_READ, MAP_SHARED, fd, (off_t)start);
    close(fd);
    return mapping == MAP_FAILED ? NULL : mapping;
}

static uint64_t shifted(void *succession, enum trace_type type, uint64_t number) {
    return (uint32_t)(number + ((const struct succession *)succession)->shifts[type]);
}

int successor_catch_up(struct successor *successor, const struct trace_writer *old,
                       uint64_t until) {
    struct trace_position *position = &successor->succession.position;
    if (position->offset >= until)
        return 0;
    uint64_t page = (uint64_t)getpagesize(), start = position->offset / page * page;
    uint8_t *bytes = map_to_read(old, start, old->length);
    if (!bytes)
        return errno;
    struct raw_cursor cursor = {
        {bytes + (position->offset - start), old->length - position->offset}, *position};
    struct renumbering by_shifts = {shifted, &successor->succession};
    const struct renumbering *renumbering = successor_renumbers(successor) ? &by_shifts : NULL;
    struct raw_record record;
    int error = 0;
    while (!error && cursor.position.offset < until && raw_record_next(&cursor, &record))
        error = raw_record_copy(&successor->writer, &record, renumbering, &successor->scratch);
    *position = cursor.position;
    munmap(bytes, old->length - start);
    return error;
}

bool successor_renumbers(const struct successor *successor) {
    for (int type = RECORD_ORIGIN; type <= RECORD_NATIVE_STACK; type++)
        if (successor->succession.shifts[type])
            return true;
    return false;
}

int successor_take_over(struct successor *successor, struct trace_writer *old, void **litter) {
    struct trace_writer *new = &successor->writer;
    struct trace_header header = *old->header;
    header.compactions++;
    header.length = new->length;
    header.fresh_from = header.loose_from = 0;
    *new->header = header;
    *litter = map_to_read(old, 0, sizeof header);
    /* The header keeps its address, since a stop is noted in it without a lock. */
    if (rename(new->path, old->path) != 0 ||
        mremap(new->header, sizeof header, sizeof header, MREMAP_MAYMOVE | MREMAP_FIXED,
               old->header) == MAP_FAILED)
        return errno;
    new->header = NULL;
    if (old->window.bytes)
        munmap(old->window.bytes, old->window.end - old->window.start);
    old->window = new->window;
    new->window = (struct trace_window){0};
    old->inode = new->inode;
    old->length = new->length;
    old->time_us = new->time_us;
    old->block_address = new->block_address;
    old->definition_bytes = new->definition_bytes;
    memcpy(old->definitions, new->definitions, sizeof new->definitions);
    return 0;
}

void successor_close(struct successor *successor) {
    trace_writer_close(&successor->writer);
    free(successor->scratch.data);
    successor->scratch = (struct encoder){0};
}
