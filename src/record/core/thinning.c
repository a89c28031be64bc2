#include "record/core/thinning.h"

#include "record/core/freed_pairs.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum {
    /* The newest part in this many stays whole, since a failure may come next. */
    WHOLE_SHARE = 16,
    GAP_HEAD_SIZE = sizeof(uint64_t),
};

void thinning_begin_here(struct trace_writer *writer, struct trace_position *loose) {
    *loose = trace_writer_position(writer);
    __atomic_store_n(&writer->header->loose_from, loose->offset, __ATOMIC_SEQ_CST);
}

static uint8_t *at_offset(const struct trace_writer *writer, uint64_t offset) {
    return writer->window.bytes + (offset - writer->window.start);
}

/* The start of a record that readers pass over: its type, no time, and a length padded to fit. */
static uint64_t gap_head(uint64_t size) {
    uint8_t head[GAP_HEAD_SIZE] = {RECORD_GAP, 0};
    uint64_t length = size - GAP_HEAD_SIZE, word = 0;
    for (size_t i = 2; i < GAP_HEAD_SIZE; i++, length >>= 7)
        head[i] = (length & 0x7f) | (i + 1 < GAP_HEAD_SIZE ? 0x80 : 0);
    memcpy(&word, head, sizeof word);
    return word;
}

/* In one instruction, which a kill cannot divide. */
static void store_word(uint8_t *at, uint64_t word) {
    typedef uint64_t __attribute__((aligned(1), may_alias)) unaligned_word;
    *(volatile unaligned_word *)at = word;
}

/* A reader that saw one count before and after its copy has met at most one of the steps. */
static void end_step(struct trace_header *header) {
    __atomic_add_fetch(&header->rewrites, 1, __ATOMIC_SEQ_CST);
}

/* The new records go after the old, and then in their place. Each copy is made inside a gap, and
 * comes into view at the instant that the last goes out of it. */
static void replace_loose(struct trace_writer *writer, uint64_t start, struct trace_bytes records) {
    struct trace_header *header = writer->header;
    uint64_t spare = writer->length + GAP_HEAD_SIZE, spare_end = spare + records.length;
    uint64_t new_end = start + records.length, first_word = 0;
    memcpy(&first_word, records.data, sizeof first_word);

    store_word(at_offset(writer, writer->length), gap_head(spare_end - writer->length));
    memcpy(at_offset(writer, spare), records.data, records.length);
    __atomic_store_n(&header->length, spare_end, __ATOMIC_RELEASE);
    end_step(header);
    header->compactions++;
    store_word(at_offset(writer, start), gap_head(spare - start));
    end_step(header);
    memcpy(at_offset(writer, start + GAP_HEAD_SIZE), records.data + GAP_HEAD_SIZE,
           records.length - GAP_HEAD_SIZE);
    store_word(at_offset(writer, new_end), gap_head(spare_end - new_end));
    end_step(header);
    store_word(at_offset(writer, start), first_word);
    end_step(header);
    __atomic_store_n(&header->length, writer->length = new_end, __ATOMIC_RELEASE);
    end_step(header);
}

static int write_survivors(struct trace_writer *thinned, struct raw_cursor cursor,
                           const struct freed_pairs *pairs) {
    uint64_t start = cursor.position.offset;
    int error = trace_writer_append_numbers(thinned, RECORD_DROPPED, thinned->time_us,
                                            NUMBERS(freed_pairs_until_us(pairs), 0, true));
    struct encoder scratch = {0};
    struct raw_record record;
    for (size_t at = 0; !error && raw_record_next(&cursor, &record);
         at = cursor.position.offset - start) {
        bool is_earlier_notice = at == 0 && record.type == RECORD_DROPPED;
        if (!is_earlier_notice && !freed_pairs_include(pairs, at))
            error = raw_record_copy(thinned, &record, NULL, &scratch);
    }
    free(scratch.data);
    return error;
}

static void thin(struct trace_writer *writer, struct raw_cursor loose,
                 const struct freed_pairs *pairs) {
    static struct trace_writer thinned;
    size_t room = loose.rest.length - GAP_HEAD_SIZE;
    if (!trace_writer_begin_in_memory(&thinned, loose.position, room))
        return;
    if (write_survivors(&thinned, loose, pairs) == 0) {
        struct trace_bytes records = {thinned.window.bytes, thinned.length - thinned.window.start};
        if (trace_writer_map_loose(writer, GAP_HEAD_SIZE + records.length) == 0) {
            replace_loose(writer, loose.position.offset, records);
            writer->time_us = thinned.time_us;
            writer->block_address = thinned.block_address;
        }
    }
    trace_writer_close(&thinned);
}

void thinning_run(struct trace_writer *writer, struct trace_position loose) {
    if (trace_writer_map_loose(writer, 0) != 0)
        return;
    size_t size = writer->length - loose.offset;
    struct raw_cursor cursor = {{at_offset(writer, loose.offset), size}, loose};
    struct freed_pairs *pairs =
        freed_pairs_find(cursor, size - size / WHOLE_SHARE, !thinning_can_strike_blocks(writer));
    if (!pairs)
        return;
    if (freed_pairs_until_us(pairs))
        thin(writer, cursor, pairs);
    freed_pairs_free(pairs);
}
