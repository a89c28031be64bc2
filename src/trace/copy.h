/* Copies records from one trace to another, where the numbers of their definitions may differ.
 * It is for records that this release wrote, or that the reader has checked. */
#pragma once

#include "trace/bytes.h"
#include "trace/writer.h"

struct raw_record {
    enum trace_type type;
    uint64_t time_us;
    struct trace_bytes fields;
    uint64_t block_address; /* of a block or its free */
};

struct raw_cursor {
    struct trace_bytes rest;
    struct trace_position position;
};

/* False at the end. */
bool raw_record_next(struct raw_cursor *cursor, struct raw_record *record);

struct renumbering {
    uint64_t (*new_number)(void *context, enum trace_type type, uint64_t number);
    void *context;
};

/* `scratch` is for the new fields. Without a renumbering the numbers stay. */
int raw_record_copy(struct trace_writer *to, const struct raw_record *record,
                    const struct renumbering *renumbering, struct encoder *scratch);
