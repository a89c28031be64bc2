#include "trace/copy.h"

#include <sys/param.h>

/* A record's leading fields, as far as the last that may change: n is a number, t is text, a is a
 * block address, and a digit refers to a definition of that type. What follows * repeats for each
 * frame. A record may end sooner. */
static const char *const layouts[UINT8_MAX + 1] = {
    [RECORD_PYTHON_STACK] = "*4n", [RECORD_NATIVE_STACK] = "*6n", [RECORD_CALL] = "2nnnnn357",
    [RECORD_RETURN] = "2nnnnn3",   [RECORD_BLOCK] = "2an357",     [RECORD_BLOCK_FREE] = "2a",
    [RECORD_POOL_OOM] = "2n357",   [RECORD_OUTCOME] = "nn5",      [RECORD_ERROR] = "2nt357",
};

static struct trace_bytes take_bytes(struct trace_bytes *bytes) {
    uint64_t stated = trace_take_number(bytes);
    struct trace_bytes taken = {bytes->data, MIN(stated, bytes->length)};
    *bytes = (struct trace_bytes){bytes->data + taken.length, bytes->length - taken.length};
    return taken;
}

bool raw_record_next(struct raw_cursor *cursor, struct raw_record *record) {
    struct trace_bytes *rest = &cursor->rest;
    size_t length_before = rest->length;
    if (!length_before)
        return false;
    record->type = *rest->data++;
    rest->length--;
    record->time_us = cursor->position.time_us += trace_take_number(rest);
    record->fields = take_bytes(rest);
    if (record->type == RECORD_BLOCK || record->type == RECORD_BLOCK_FREE) {
        struct trace_bytes fields = record->fields;
        trace_take_number(&fields);
        cursor->position.block_address += trace_unfolded(trace_take_number(&fields));
    }
    record->block_address = cursor->position.block_address;
    cursor->position.offset += length_before - rest->length;
    return true;
}

static void copy_field(struct trace_writer *to, const struct raw_record *record, char kind,
                       struct trace_bytes *old, const struct renumbering *renumbering,
                       struct encoder *fields) {
    if (kind == 't') {
        struct trace_bytes text = take_bytes(old);
        encode_bytes(fields, text.data, text.length);
        return;
    }
    uint64_t value = trace_take_number(old);
    if (kind == 'a') {
        value = difference_as_number(record->block_address, to->block_address);
        to->block_address = record->block_address;
    } else if (kind != 'n' && value && renumbering) {
        value = renumbering->new_number(renumbering->context, kind - '0', value);
    }
    encode_number(fields, value);
}

int raw_record_copy(struct trace_writer *to, const struct raw_record *record,
                    const struct renumbering *renumbering, struct encoder *scratch) {
    bool is_block = record->type == RECORD_BLOCK || record->type == RECORD_BLOCK_FREE;
    const char *layout = renumbering ? layouts[record->type] ?: "" : is_block ? "na" : "";
    struct trace_bytes old = record->fields;
    scratch->length = 0;
    uint64_t repeats = 1;
    if (*layout == '*') {
        encode_number(scratch, repeats = trace_take_number(&old));
        layout++;
    }
    while (repeats-- && old.length)
        for (const char *kind = layout; *kind && old.length; kind++)
            copy_field(to, record, *kind, &old, renumbering, scratch);
    if (old.length)
        encode_raw(scratch, old.data, old.length);
    return trace_writer_append(to, record->type, record->time_us, scratch);
}
