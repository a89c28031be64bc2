/* Appends records to a trace through a shared mapping, so that they outlive a SIGKILL.
 * No descriptor stays open: the traced program may close or reuse any of them.
 * The caller serialises calls. Functions return 0 or an errno value. */
#pragma once

#include "trace/encoder.h"
#include "trace/format.h"

#include <limits.h>
#include <sys/types.h>

struct trace_writer {
    struct trace_header *header;
    uint8_t *window;
    uint64_t window_start;
    uint64_t window_end;
    uint64_t length;
    uint64_t time_us;
    uint64_t block_address;                      /* the last one written */
    uint32_t definitions[RECORD_DEFINITION_END]; /* how many of each type */
    uint64_t max_size;                           /* 0 for no bound */
    ino_t inode;
    char path[PATH_MAX];
};

/* Fails with EEXIST rather than overwrite. `start` supplies the pid and the clocks. */
int trace_writer_create(struct trace_writer *writer, const char *path,
                        const struct trace_header *start);
int trace_writer_append(struct trace_writer *writer, uint8_t type, uint64_t time_us,
                        const struct encoder *fields);
/* For an event of at most 12 fields, each of them a number. */
int trace_writer_append_numbers(struct trace_writer *writer, uint8_t type, uint64_t time_us,
                                const uint64_t *numbers, size_t count);
void trace_writer_close(struct trace_writer *writer);

/* Compaction writes a new file and hands it over, noting in the padding where it left off. The
 * first writer then resumes in the file that is now at its path. */
int trace_writer_hand_over(const struct trace_writer *writer);
int trace_writer_resume(struct trace_writer *writer);
