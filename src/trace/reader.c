#include "trace/reader.h"

#include <string.h>
#include <sys/param.h>

/* After a read that fails, every later one gives zero, so callers check once at the end. */
struct cursor {
    const uint8_t *next, *end;
    bool failed;
};

/* For what every event goes through, so that its cursor stays in registers. */
#define HOT inline __attribute__((always_inline))

static HOT uint64_t fail(struct cursor *cursor) {
    cursor->failed = true;
    cursor->next = cursor->end;
    return 0;
}

static HOT uint64_t number(struct cursor *cursor) {
    if (__builtin_expect(cursor->next < cursor->end && *cursor->next < 0x80, true))
        return *cursor->next++;
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64 && cursor->next < cursor->end; shift += 7) {
        uint8_t byte = *cursor->next++;
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return value;
    }
    return fail(cursor);
}

static HOT uint32_t number_up_to(struct cursor *cursor, uint32_t most) {
    uint64_t value = number(cursor);
    return (uint32_t)(value <= most ? value : fail(cursor));
}

static HOT uint32_t number32(struct cursor *cursor) { return number_up_to(cursor, UINT32_MAX); }

/* For a field that the earliest traces lack. */
static uint64_t optional(struct cursor *cursor) {
    return cursor->next < cursor->end ? number(cursor) : 0;
}

static double real(struct cursor *cursor) {
    uint64_t bits = number(cursor);
    double value = 0;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static int place(struct cursor *cursor) {
    return (int)number_up_to(cursor, TRACE_MAX_DEVICES + 1) + TRACE_ON_HOST;
}

static int ordinal(struct cursor *cursor) {
    return (int)number_up_to(cursor, TRACE_MAX_DEVICES - 1);
}

static HOT struct trace_bytes bytes(struct cursor *cursor) {
    uint64_t length = number(cursor);
    if (length > (uint64_t)(cursor->end - cursor->next))
        length = fail(cursor);
    cursor->next += length;
    return (struct trace_bytes){cursor->next - length, length};
}

static struct trace_wide_text wide_text(struct cursor *cursor) {
    struct trace_wide_text text;
    text.width = number_up_to(cursor, 4);
    text.units = bytes(cursor);
    return text;
}

static HOT struct trace_site site(struct cursor *cursor, const struct trace_aliases *aliases) {
    struct trace_site result;
    result.shape = trace_first_number(aliases, RECORD_SHAPE, number32(cursor));
    result.python_stack = trace_first_number(aliases, RECORD_PYTHON_STACK, number32(cursor));
    result.native_stack = trace_first_number(aliases, RECORD_NATIVE_STACK, number32(cursor));
    return result;
}

static bool decode_definition(struct cursor *fields, struct trace_record *record) {
    switch (record->type) {
    case RECORD_FACT:
        record->fact.name = bytes(fields);
        record->fact.value = bytes(fields);
        return true;
    case RECORD_ORIGIN:
        record->defined_origin.thread = number32(fields);
        record->defined_origin.device = (int)number_up_to(fields, TRACE_MAX_DEVICES) - 1;
        record->defined_origin.stream = number(fields) - 1;
        return true;
    case RECORD_SHAPE:
        record->shape.dtype = number(fields);
        record->shape.bytes = number(fields);
        record->shape.rank = number_up_to(fields, TRACE_MAX_RANK);
        for (size_t i = 0; i < record->shape.rank; i++)
            record->shape.sizes[i] = number(fields);
        return true;
    case RECORD_PYTHON_CODE:
        record->code.file = wide_text(fields);
        record->code.name = wide_text(fields);
        record->code.first_line = number32(fields);
        record->code.encoding = number32(fields);
        record->code.lines = bytes(fields);
        return true;
    case RECORD_PYTHON_STACK:
    case RECORD_NATIVE_STACK:
        record->stack.depth = number_up_to(fields, TRACE_MAX_FRAMES);
        for (size_t i = 0; i < record->stack.depth; i++) {
            record->stack.frames[i].owner = number32(fields);
            record->stack.frames[i].position = number(fields);
        }
        return true;
    case RECORD_MODULE:
        record->module.path = bytes(fields);
        record->module.build_id = bytes(fields);
        return true;
    case RECORD_DEVICE:
        record->device.ordinal = ordinal(fields);
        record->device.capacity = number(fields);
        record->device.name = bytes(fields);
        record->device.uuid = bytes(fields);
        record->device.integrated = optional(fields);
        return true;
    default:
        return false;
    }
}

/* The lengths of addresses and sizes vary at random, so a loop's end would be mispredicted. This
 * reads eight bytes at once, which may run past the cursor's end but not past `limit`. */
static HOT uint64_t long_number(struct cursor *cursor, const uint8_t *limit) {
    uint64_t word = UINT64_MAX;
    if (limit - cursor->next >= (ptrdiff_t)sizeof word)
        memcpy(&word, cursor->next, sizeof word);
    uint64_t stops = ~word & 0x8080808080808080;
    ptrdiff_t length = stops ? __builtin_ctzll(stops) / 8 + 1 : PTRDIFF_MAX;
    if (__builtin_expect(length > cursor->end - cursor->next, false))
        return number(cursor);
    cursor->next += length;
    word &= stops ^ (stops - 1);
    word = (word & 0x007f007f007f007f) | (word & 0x7f007f007f007f00) >> 1;
    word = (word & 0x00003fff00003fff) | (word & 0x3fff00003fff0000) >> 2;
    return (word & 0x000000000fffffff) | (word & 0x0fffffff00000000) >> 4;
}

/* Returns whether the fields were whole. */
static HOT bool decode_block(struct trace_bytes content, struct trace_record *record,
                             struct trace_reader *reader) {
    struct cursor fields = {content.data, content.data + content.length, false};
    record->origin = number32(&fields);
    const uint8_t *limit = reader->data + reader->end;
    uint64_t folded = long_number(&fields, limit);
    record->block.address = reader->block_address += (folded >> 1) ^ (0 - (folded & 1));
    if (record->type == RECORD_BLOCK) {
        record->block.bytes = long_number(&fields, limit);
        record->block.site = site(&fields, reader->aliases);
    }
    return !fields.failed;
}

static bool decode_event(struct cursor *fields, struct trace_record *record,
                         struct trace_reader *reader) {
    switch (record->type) {
    case RECORD_CALL:
        record->origin = number32(fields);
        record->call.api = number32(fields);
        record->call.memory = number32(fields);
        record->call.address = number(fields);
        record->call.bytes = number(fields);
        record->call.handle = number(fields);
        record->call.site = site(fields, reader->aliases);
        record->call.context = optional(fields);
        return true;
    case RECORD_RETURN:
        record->origin = number32(fields);
        record->result.status = number32(fields);
        record->result.output = number(fields);
        record->result.granted = optional(fields);
        record->result.memory = (uint32_t)optional(fields);
        return true;
    case RECORD_POOL_OOM:
        record->origin = number32(fields);
        record->pool_oom.bytes = number(fields);
        record->pool_oom.site = site(fields, reader->aliases);
        record->pool_oom.allocated = number(fields);
        record->pool_oom.reserved = number(fields);
        return true;
    case RECORD_OUTCOME:
        record->outcome.thread = number32(fields);
        record->outcome.kind = number32(fields);
        record->outcome.python_stack = number32(fields);
        return true;
    case RECORD_ERROR:
        record->origin = number32(fields);
        record->error.status = number32(fields);
        record->error.function = bytes(fields);
        record->error.site = site(fields, reader->aliases);
        return true;
    case RECORD_LABEL:
        record->label.address = number(fields);
        record->label.text = bytes(fields);
        return true;
    case RECORD_PHASE:
        record->phase = bytes(fields);
        return true;
    default:
        return false;
    }
}

static bool decode_naming(struct cursor *fields, struct trace_record *record) {
    switch (record->type) {
    case RECORD_NAMING_START:
        return true;
    case RECORD_NAME:
        record->name.address = number(fields);
        record->name.flags = number(fields);
        record->name.rank = number_up_to(fields, TRACE_MAX_RANK);
        for (size_t i = 0; i < record->name.rank; i++)
            record->name.sizes[i] = number(fields);
        for (int i = 0; i < NAME_TEXT_COUNT; i++)
            record->name.texts[i] = bytes(fields);
        return true;
    case RECORD_PRIVATE_SEGMENT:
        record->segment.address = number(fields);
        record->segment.pool[0] = number(fields);
        record->segment.pool[1] = number(fields);
        return true;
    case RECORD_ALLOCATOR:
        record->allocator.ordinal = ordinal(fields);
        record->allocator.fraction = real(fields);
        return true;
    case RECORD_NAMING_END:
        record->naming_shortfall = bytes(fields);
        return true;
    default:
        return false;
    }
}

static void decode_host(struct cursor *fields, struct host_memory *host) {
    host->total = number(fields);
    host->available = number(fields);
    host->swap_free = number(fields);
    host->cgroup_limit = number(fields);
    host->cgroup_used = number(fields);
    host->oom_kills = number(fields) - 1;
    host->shared_total = number(fields);
    host->shared_used = number(fields);
    host->resident = number(fields);
}

static bool decode_sample(struct cursor *fields, struct trace_record *record) {
    switch (record->type) {
    case RECORD_FREE_MEMORY:
        record->free_memory.ordinal = ordinal(fields);
        record->free_memory.bytes = number(fields);
        record->free_memory.owned = optional(fields) - 1;
        return true;
    case RECORD_DRIVER_POOLS:
        record->pools.where = place(fields);
        record->pools.reserved = number(fields);
        record->pools.graphs = number(fields);
        return true;
    case RECORD_HOLDERS:
        record->holders.ordinal = ordinal(fields);
        record->holders.count = number_up_to(fields, TRACE_MAX_HOLDERS);
        for (size_t i = 0; i < record->holders.count; i++) {
            record->holders.list[i].pid = number32(fields);
            record->holders.list[i].bytes = number(fields);
            record->holders.list[i].name = bytes(fields);
        }
        return true;
    case RECORD_HOST:
        decode_host(fields, &record->host);
        return true;
    case RECORD_DROPPED:
        record->dropped.until_us = number(fields);
        record->dropped.failures = number(fields);
        return true;
    case RECORD_HISTORY:
        record->history.where = place(fields);
        record->history.slice_us = number(fields);
        for (size_t i = 0; i < TRACE_HISTORY_POINTS; i++) {
            record->history.held[i] = number(fields);
            record->history.tensors[i] = number(fields);
        }
        return true;
    default:
        return false;
    }
}

enum trace_problem trace_reader_open(struct trace_reader *reader, const void *data, size_t size) {
    *reader = (struct trace_reader){.data = data};
    struct trace_header *header = &reader->header;
    if (size == 0)
        return TRACE_EMPTY;
    memcpy(header, data, MIN(size, sizeof *header));
    if (memcmp(header->magic, TRACE_MAGIC, MIN(size, sizeof header->magic)) != 0)
        return TRACE_FOREIGN;
    if (header->version > TRACE_VERSION)
        return TRACE_NEWER;
    if (size < TRACE_MIN_HEADER_SIZE)
        return TRACE_HEADER_CUT;
    if (header->version == 0 || header->header_size < TRACE_MIN_HEADER_SIZE ||
        header->header_size > header->length)
        return TRACE_HEADER_DAMAGED;
    if (size < header->header_size)
        return TRACE_HEADER_CUT;
    if (header->header_size < sizeof *header)
        memset((char *)header + header->header_size, 0, sizeof *header - header->header_size);
    reader->offset = header->header_size;
    reader->end = MIN(size, header->length);
    return TRACE_SOUND;
}

static bool stop(struct trace_reader *reader, enum trace_problem problem) {
    reader->problem = problem;
    return false;
}

enum reading { READ, SKIPPED, MALFORMED };

__attribute__((noinline)) static enum reading decode_rest(struct trace_record *record,
                                                          struct trace_reader *reader) {
    struct cursor fields = {record->fields.data, record->fields.data + record->fields.length,
                            false};
    record->origin = 0;
    bool known = decode_event(&fields, record, reader) || decode_definition(&fields, record) ||
                 decode_sample(&fields, record) || decode_naming(&fields, record);
    /* Type 0 is space that was never written, as after a power cut. */
    return fields.failed || record->type == 0 ? MALFORMED : known ? READ : SKIPPED;
}

static bool is_cut(const struct trace_reader *reader) {
    return reader->end < reader->header.length;
}

bool trace_reader_next(struct trace_reader *reader, struct trace_record *record) {
    while (reader->offset < reader->end) {
        struct cursor frame = {reader->data + reader->offset, reader->data + reader->end, false};
        enum trace_type type = record->type = *frame.next++;
        record->time_us = reader->time_us + number(&frame);
        struct trace_bytes content = bytes(&frame);
        if (frame.failed)
            return stop(reader, is_cut(reader) ? TRACE_CUT : TRACE_DAMAGED);

        record->offset = reader->offset;
        record->fields = content;
        enum reading reading = SKIPPED;
        if (reader->skips_traffic && type >= RECORD_CALL && type <= RECORD_BLOCK_FREE)
            reading = SKIPPED;
        else if (type == RECORD_BLOCK || type == RECORD_BLOCK_FREE)
            reading = decode_block(content, record, reader) ? READ : MALFORMED;
        else
            reading = decode_rest(record, reader);
        if (reading == MALFORMED || record->time_us < reader->time_us)
            return stop(reader, TRACE_DAMAGED);
        reader->offset = (size_t)(frame.next - reader->data);
        reader->time_us = record->time_us;
        if (reading == READ)
            return true;
    }
    return stop(reader, is_cut(reader) ? TRACE_CUT : TRACE_SOUND);
}

uint64_t trace_take_number(struct trace_bytes *fields) {
    struct cursor cursor = {fields->data, fields->data + fields->length, false};
    uint64_t value = number(&cursor);
    *fields = (struct trace_bytes){cursor.next, (size_t)(cursor.end - cursor.next)};
    return value;
}
