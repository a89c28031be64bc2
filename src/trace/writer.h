/* Appends records to a trace through a shared mapping, so that they outlive a SIGKILL.
 * No descriptor stays open: the traced program may close or reuse any of them.
 * The caller serialises calls. Functions that return an int give 0 or an errno value. */
#pragma once

#include "trace/encoder.h"
#include "trace/format.h"

#include <limits.h>
#include <sys/types.h>

/* Where compaction leaves its result: at the trace's path, with this added. */
#define COMPACTED_SUFFIX ".new"

/* A place between two records, with what it takes to read on from there. */
struct trace_position {
    uint64_t offset, time_us, block_address;
};

/* A part of the file, or else the backlog. */
struct trace_window {
    uint8_t *bytes;
    uint64_t start, end;
};

struct trace_writer {
    struct trace_header *header;
    struct trace_window window;
    uint64_t length;
    uint64_t time_us;
    uint64_t block_address; /* the last one written */
    uint64_t room;          /* the lesser of `max_size` and its share of the disk */
    int backlog_error;      /* why records are being held back in memory, or 0 */
    uint32_t definitions[RECORD_DEFINITION_END]; /* how many of each type */
    uint64_t definition_bytes;
    uint64_t max_size, most_room;
    unsigned disk_share; /* the file takes one part in this many of what is free */
    bool may_hold_back;
    ino_t inode;
    struct trace_header header_without_file;
    char path[PATH_MAX];
};

/* `start` supplies the pid and the clocks. */
void trace_writer_begin(struct trace_writer *writer, const struct trace_header *start,
                        uint64_t max_size);
/* For up to `room` bytes of records that follow on from `start`, and go to no file. */
bool trace_writer_begin_in_memory(struct trace_writer *writer, struct trace_position start,
                                  size_t room);
/* Fails with EEXIST rather than overwrite. */
int trace_writer_make_file(struct trace_writer *writer, const char *path, mode_t mode);

static inline bool trace_writer_has_file(const struct trace_writer *writer) {
    return writer->header && writer->header != &writer->header_without_file;
}

/* Whether someone has cut the file short. The writer then lets go of the header, and nothing more
 * may be appended: touching the mapping would raise SIGBUS. */
bool trace_writer_was_emptied(struct trace_writer *writer);

/* If `may_hold_back` is set and the error may pass, records go to memory until they can be written
 * or it is full. The file meanwhile says that it is partial. Appending does this by itself. */
int trace_writer_hold_back(struct trace_writer *writer, int error);
int trace_writer_catch_up(struct trace_writer *writer, bool is_urgent);

/* Unmaps a file that has been removed, so that its space comes free. */
void trace_writer_let_go(struct trace_writer *writer);

/* The most that a record with fields of this size takes. */
static inline size_t trace_record_bound(size_t field_bytes) {
    return 1 + 2 * VARINT_MAX_BYTES + field_bytes;
}

static inline bool trace_writer_has_room(const struct trace_writer *writer, size_t needed) {
    return writer->length + needed <= writer->window.end;
}

static inline struct trace_position trace_writer_position(const struct trace_writer *writer) {
    return (struct trace_position){writer->length, writer->time_us, writer->block_address};
}

/* Has the window cover the loose records, and this much after them. */
int trace_writer_map_loose(struct trace_writer *writer, size_t needed);

/* Moves the window so that it has room for this much. Appending does this by itself too. */
int trace_writer_make_room(struct trace_writer *writer, size_t needed);

int trace_writer_append(struct trace_writer *writer, uint8_t type, uint64_t time_us,
                        const struct encoder *fields);
/* For an event of at most 12 fields, each of them a number. */
int trace_writer_append_numbers(struct trace_writer *writer, uint8_t type, uint64_t time_us,
                                const uint64_t *numbers, size_t count);
void trace_writer_close(struct trace_writer *writer);
