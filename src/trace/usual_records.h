/* The reader's short cut, for reader.c alone. Nearly every record is a block or its free, with
 * short numbers and more of the trace behind it, so one check of the bounds does for all its bytes.
 * Whatever else turns up is left to the general path, which alone judges damage. */
#pragma once

#include "trace/reader.h"

#include <string.h>

/* The longest record that is taken: a type, a short time, and a length of one byte. */
enum { USUAL_REACH = 1 + 3 + 1 + 0x7f };

#define USUALLY(condition) __builtin_expect(!!(condition), true)

static inline uint64_t unfolded(uint64_t folded) { return (folded >> 1) ^ (0 - (folded & 1)); }

static inline struct trace_site first_site(const struct trace_aliases *aliases,
                                           struct trace_site site) {
    return (struct trace_site){trace_first_number(aliases, RECORD_SHAPE, site.shape),
                               trace_first_number(aliases, RECORD_PYTHON_STACK, site.python_stack),
                               trace_first_number(aliases, RECORD_NATIVE_STACK, site.native_stack)};
}

/* Of up to three bytes. */
static inline bool short_number(const uint8_t **next, uint32_t *value) {
    const uint8_t *at = *next;
    if (USUALLY(at[0] < 0x80)) {
        *value = at[0];
        *next += 1;
    } else if (USUALLY(at[1] < 0x80)) {
        *value = at[0] - 0x80 + (at[1] << 7);
        *next += 2;
    } else {
        *value = at[0] - 0x80 + ((at[1] - 0x80) << 7) + (at[2] << 14);
        *next += 3;
        return at[2] < 0x80;
    }
    return true;
}

/* Of up to eight. The lengths of addresses and sizes vary at random, so this does not branch. */
static inline bool long_number(const uint8_t **next, uint64_t *value) {
    uint64_t word = 0;
    memcpy(&word, *next, sizeof word);
    uint64_t stops = ~word & 0x8080808080808080;
    if (!USUALLY(stops))
        return false;
    *next += (unsigned)__builtin_ctzll(stops) / 8 + 1;
    word &= stops ^ (stops - 1);
    word = (word & 0x007f007f007f007f) | (word >> 1 & 0x3f803f803f803f80);
    word = (word & 0x00003fff00003fff) | (word >> 2 & 0x0fffc0000fffc000);
    *value = (uint32_t)word | word >> 32 << 28;
    return true;
}

static inline bool is_skipped(const struct trace_reader *reader, unsigned type) {
    return type >= RECORD_CALL && type <= RECORD_BLOCK_FREE &&
           reader->skips >> (type - RECORD_CALL) & 1;
}

static inline bool is_far_from_end(const struct trace_reader *reader) {
    return reader->offset + USUAL_REACH <= reader->end;
}

static inline bool usual_frame(const struct trace_reader *reader, uint64_t *time_us,
                               struct trace_bytes *fields) {
    const uint8_t *next = reader->data + reader->offset + 1;
    uint32_t elapsed = 0;
    if (!USUALLY(short_number(&next, &elapsed)))
        return false;
    *fields = (struct trace_bytes){next + 1, *next};
    return !__builtin_add_overflow(reader->time_us, elapsed, time_us) && fields->length < 0x80;
}

static inline void skip_usual_records(struct trace_reader *reader) {
    uint64_t time_us = 0;
    struct trace_bytes fields;
    while (is_far_from_end(reader) && is_skipped(reader, reader->data[reader->offset]) &&
           usual_frame(reader, &time_us, &fields)) {
        reader->offset = (size_t)(fields.data + fields.length - reader->data);
        reader->time_us = time_us;
    }
}

/* Follows skip_usual_records. If it returns false, the reader has not moved. */
static inline bool read_usual_block(struct trace_reader *reader, struct trace_record *record) {
    if (!USUALLY(is_far_from_end(reader)))
        return false;
    enum trace_type type = record->type = reader->data[reader->offset];
    if (!USUALLY((type == RECORD_BLOCK || type == RECORD_BLOCK_FREE) &&
                 usual_frame(reader, &record->time_us, &record->fields)))
        return false;
    const uint8_t *next = record->fields.data, *end = next + record->fields.length;
    uint64_t folded = 0;
    if (!USUALLY(short_number(&next, &record->origin) && long_number(&next, &folded)))
        return false;
    record->block.address = reader->block_address + unfolded(folded);
    if (type == RECORD_BLOCK) {
        struct trace_site *site = &record->block.site;
        if (!USUALLY(long_number(&next, &record->block.bytes) &&
                     short_number(&next, &site->shape) &&
                     short_number(&next, &site->python_stack) &&
                     short_number(&next, &site->native_stack)))
            return false;
        if (reader->aliases)
            *site = first_site(reader->aliases, *site);
    }
    if (!USUALLY(next == end))
        return false;
    record->offset = reader->offset;
    reader->offset = (size_t)(end - reader->data);
    reader->time_us = record->time_us;
    reader->block_address = record->block.address;
    return true;
}
