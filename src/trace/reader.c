#include "trace/reader.h"

#include <string.h>
#include <sys/param.h>

/* After a read that fails, every later one gives zero, so callers check once at the end. */
struct cursor {
    const uint8_t *next, *end;
    bool failed;
};

static uint64_t fail(struct cursor *cursor) {
    cursor->failed = true;
    cursor->next = cursor->end;
    return 0;
}

static uint64_t number(struct cursor *cursor) {
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64 && cursor->next < cursor->end; shift += 7) {
        uint8_t byte = *cursor->next++;
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return value;
    }
    return fail(cursor);
}

static uint32_t number_up_to(struct cursor *cursor, uint32_t most) {
    uint64_t value = number(cursor);
    return (uint32_t)(value <= most ? value : fail(cursor));
}

static uint32_t number32(struct cursor *cursor) { return number_up_to(cursor, UINT32_MAX); }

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

static struct trace_bytes bytes(struct cursor *cursor) {
    uint64_t length = number(cursor);
    if (length > (uint64_t)(cursor->end - cursor->next))
        length = fail(cursor);
    cursor->next += length;
    return (struct trace_bytes){cursor->next - length, length};
}

static struct trace_bytes optional_bytes(struct cursor *cursor) {
    return cursor->next < cursor->end ? bytes(cursor) : (struct trace_bytes){0};
}

static struct trace_wide_text wide_text(struct cursor *cursor) {
    struct trace_wide_text text;
    text.width = number_up_to(cursor, 4);
    text.units = bytes(cursor);
    return text;
}

static inline struct trace_site first_site(const struct trace_aliases *aliases,
                                           struct trace_site site) {
    return (struct trace_site){trace_first_number(aliases, RECORD_SHAPE, site.shape),
                               trace_first_number(aliases, RECORD_PYTHON_STACK, site.python_stack),
                               trace_first_number(aliases, RECORD_NATIVE_STACK, site.native_stack)};
}

static struct trace_site site(struct cursor *cursor, const struct trace_aliases *aliases) {
    struct trace_site result;
    result.shape = number32(cursor);
    result.python_stack = number32(cursor);
    result.native_stack = number32(cursor);
    return first_site(aliases, result);
}

static bool decode_definition(struct cursor *fields, struct trace_record *record) {
    switch (record->type) {
    case RECORD_FACT:
        record->fact.name = bytes(fields);
        record->fact.value = bytes(fields);
        return true;
    case RECORD_ORIGIN:
        record->defined_origin.thread = number32(fields);
        record->defined_origin.device = (int16_t)(number_up_to(fields, TRACE_MAX_DEVICES) - 1);
        record->defined_origin.stream = number(fields) - 1;
        record->defined_origin.pool =
            fields->next < fields->end ? number_up_to(fields, UINT16_MAX) : 0;
        return true;
    case RECORD_SHAPE:
        record->shape.dtype = number(fields);
        record->shape.bytes = number(fields);
        record->shape.rank = number_up_to(fields, TRACE_MAX_RANK);
        for (size_t i = 0; i < record->shape.rank; i++)
            record->shape.sizes[i] = number(fields);
        record->shape.dtype_name = optional_bytes(fields);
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
    case RECORD_BINARY:
        record->binary.path = bytes(fields);
        record->binary.build_id = bytes(fields);
        return true;
    case RECORD_DEVICE:
        record->device.ordinal = ordinal(fields);
        record->device.capacity = number(fields);
        record->device.name = bytes(fields);
        record->device.uuid = bytes(fields);
        record->device.integrated = optional(fields);
        return true;
    case RECORD_POOL:
        record->pool.framework = bytes(fields);
        record->pool.name = bytes(fields);
        return true;
    default:
        return false;
    }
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
        record->result.is_refusal =
            optional(fields) || record->result.status == TRACE_STATUS_OUT_OF_MEMORY;
        record->result.shape =
            trace_first_number(reader->aliases, RECORD_SHAPE, (uint32_t)optional(fields));
        return true;
    case RECORD_BLOCK:
    case RECORD_BLOCK_FREE:
        record->origin = number32(fields);
        record->block.address = reader->block_address += trace_unfolded(number(fields));
        if (record->type == RECORD_BLOCK) {
            record->block.bytes = number(fields);
            record->block.site = site(fields, reader->aliases);
        }
        return true;
    case RECORD_POOL_OOM:
        record->origin = number32(fields);
        record->pool_oom.bytes = number(fields);
        record->pool_oom.site = site(fields, reader->aliases);
        record->pool_oom.allocated = number(fields);
        record->pool_oom.reserved = number(fields);
        record->pool_oom.limit = optional(fields);
        return true;
    case RECORD_OUTCOME:
        record->outcome.thread = number32(fields);
        record->outcome.kind = number32(fields);
        record->outcome.python_stack = number32(fields);
        record->outcome.disguise = optional_bytes(fields);
        return true;
    case RECORD_ERROR:
        record->origin = number32(fields);
        record->error.status = number32(fields);
        record->error.function = bytes(fields);
        record->error.site = site(fields, reader->aliases);
        record->error.source = (uint32_t)optional(fields);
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
    case RECORD_PROGRAM_FACT:
        record->program_fact.count = number_up_to(fields, TRACE_MAX_FACT_FIELDS);
        record->program_fact.kind = bytes(fields);
        for (size_t i = 0; i < record->program_fact.count; i++) {
            record->program_fact.keys[i] = bytes(fields);
            record->program_fact.values[i] = bytes(fields);
        }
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
    case RECORD_LISTING:
        record->listing.ordinal = ordinal(fields);
        record->listing.count = number_up_to(fields, TRACE_MAX_LISTED);
        for (size_t i = 0; i < record->listing.count; i++) {
            record->listing.list[i].pid = number32(fields);
            record->listing.list[i].bytes = number(fields);
            record->listing.list[i].name = bytes(fields);
        }
        record->listing.has_host_pids = optional(fields);
        record->listing.is_partial = optional(fields);
        record->listing.not_own = optional(fields) - 1;
        return true;
    case RECORD_HOST:
        decode_host(fields, &record->host);
        return true;
    case RECORD_DROPPED:
        record->dropped.until_us = number(fields);
        record->dropped.failures = number(fields);
        record->dropped.was_outrun = optional(fields);
        return true;
    case RECORD_HISTORY:
        record->history.where = place(fields);
        record->history.slice_us = number(fields);
        for (size_t i = 0; i < TRACE_HISTORY_POINTS; i++) {
            record->history.held[i] = number(fields);
            record->history.in_pools[i] = number(fields);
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
    /* Pairs with the store of a recorder that is still writing. */
    header->length =
        __atomic_load_n(&((const struct trace_header *)data)->length, __ATOMIC_ACQUIRE);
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

static bool is_same_part(const struct trace_header *one, const struct trace_header *other) {
    return trace_is_same_process(one, other) &&
           one->start_monotonic_ns == other->start_monotonic_ns &&
           one->compactions == other->compactions && one->fresh_from == other->fresh_from &&
           one->rewrites == other->rewrites;
}

bool trace_reader_extend(struct trace_reader *reader, const void *data, size_t size) {
    struct trace_reader later;
    if (trace_reader_open(&later, data, size) != TRACE_SOUND ||
        !is_same_part(&later.header, &reader->header) || later.end < reader->end)
        return false;
    reader->header = later.header;
    reader->data = later.data;
    reader->end = later.end;
    if (reader->problem == TRACE_CUT)
        reader->problem = TRACE_SOUND;
    return true;
}

enum reading { READ, SKIPPED, STOPPED };

static enum reading stop(struct trace_reader *reader, enum trace_problem problem) {
    reader->problem = problem;
    return STOPPED;
}

static enum reading decode(struct trace_record *record, struct trace_reader *reader) {
    struct cursor fields = {record->fields.data, record->fields.data + record->fields.length,
                            false};
    record->origin = 0;
    bool known = decode_event(&fields, record, reader) || decode_definition(&fields, record) ||
                 decode_sample(&fields, record) || decode_naming(&fields, record);
    /* Type 0 is space that was never written, as after a power cut. */
    return fields.failed || record->type == 0 ? STOPPED : known ? READ : SKIPPED;
}

static inline bool is_skipped(const struct trace_reader *reader, unsigned type) {
    return type >= RECORD_CALL && type <= RECORD_BLOCK_FREE &&
           reader->skips >> (type - RECORD_CALL) & 1;
}

static bool is_cut(const struct trace_reader *reader) {
    return reader->end < reader->header.length;
}

/* Returns SKIPPED for a record that is not to be handed out. */
static enum reading read_any(struct trace_reader *reader, struct trace_record *record) {
    struct cursor frame = {reader->data + reader->offset, reader->data + reader->end, false};
    record->type = *frame.next++;
    record->time_us = reader->time_us + number(&frame);
    record->fields = bytes(&frame);
    if (frame.failed)
        return stop(reader, is_cut(reader) ? TRACE_CUT : TRACE_DAMAGED);
    record->offset = reader->offset;
    enum reading reading = is_skipped(reader, record->type) ? SKIPPED : decode(record, reader);
    if (reading == STOPPED || record->time_us < reader->time_us)
        return stop(reader, TRACE_DAMAGED);
    reader->offset = (size_t)(frame.next - reader->data);
    reader->time_us = record->time_us;
    return reading;
}

/* What follows is a short cut. Nearly every record is a block or its free, with short numbers and
 * more of the trace behind it, so one check of the bounds does for all its bytes. Whatever else
 * turns up is left to read_any, which alone judges damage. */

/* The longest record that is taken: a type, a short time, and a length of one byte. */
enum { USUAL_REACH = 1 + 3 + 1 + 0x7f };

#define USUALLY(condition) __builtin_expect(!!(condition), true)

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
    record->block.address = reader->block_address + trace_unfolded(folded);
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

__attribute__((noinline)) static bool read_on(struct trace_reader *reader,
                                              struct trace_record *record) {
    enum reading reading = SKIPPED;
    while (reading == SKIPPED) {
        skip_usual_records(reader);
        reading = reader->offset < reader->end
                      ? read_any(reader, record)
                      : stop(reader, is_cut(reader) ? TRACE_CUT : TRACE_SOUND);
    }
    return reading == READ;
}

bool trace_reader_next(struct trace_reader *reader, struct trace_record *record) {
    if (reader->skips)
        skip_usual_records(reader);
    if (read_usual_block(reader, record))
        return true;
    return read_on(reader, record);
}
