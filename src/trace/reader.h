/* The one parser of trace files. It checks every length, and trusts no byte. */
#pragma once

#include "system/host_memory.h"
#include "trace/bytes.h"
#include "trace/format.h"

#include <stddef.h>

/* As CPython holds text: `width` bytes for each code point. */
struct trace_wide_text {
    unsigned width;
    struct trace_bytes units;
};

/* Nearly every record needs one, so it is kept small enough to travel in registers. */
struct trace_origin {
    uint32_t thread;
    int16_t device;
    uint16_t pool; /* 0 for the driver's events, and in traces from before pools were defined */
    uint64_t stream;
};

struct trace_call {
    enum trace_api api;
    enum trace_memory memory;
    uint64_t address, bytes, handle;
    struct trace_site site;
    uint64_t context;
};

struct trace_listed_process {
    uint32_t pid;
    uint64_t bytes;
    struct trace_bytes name;
};

struct trace_code {
    struct trace_wide_text file, name;
    uint32_t first_line;
    enum trace_line_table encoding;
    struct trace_bytes lines;
};

/* In a Python stack, a code number and 1 + the bytecode offset; in a native one, a binary number
 * and an address in it. */
struct trace_frame {
    uint32_t owner;
    uint64_t position;
};

struct trace_record {
    enum trace_type type;
    uint64_t time_us;
    size_t offset;   /* of its first byte */
    uint32_t origin; /* of an event that has one */
    struct trace_bytes fields;
    union {
        struct {
            struct trace_bytes name, value;
        } fact;
        struct trace_origin defined_origin;
        struct {
            uint64_t dtype, bytes;
            size_t rank;
            uint64_t sizes[TRACE_MAX_RANK];
            struct trace_bytes dtype_name; /* the program's word for a TRACE_OTHER_DTYPE, if any */
        } shape;
        struct trace_code code;
        struct {
            size_t depth;
            struct trace_frame frames[TRACE_MAX_FRAMES];
        } stack;
        struct {
            struct trace_bytes path, build_id;
        } binary;
        struct {
            int ordinal;
            uint64_t capacity;
            struct trace_bytes name, uuid;
            bool integrated;
        } device;
        struct {
            struct trace_bytes framework, name;
        } pool;
        struct trace_call call;
        struct {
            uint32_t status;
            uint64_t output;
            uint64_t granted;         /* 0 if as asked */
            enum trace_memory memory; /* MEMORY_NONE if as asked */
            bool is_refusal;          /* if the call takes memory */
            uint32_t shape;           /* of the tensor that a refused call was for */
        } result;
        struct {
            uint64_t address, bytes;
            struct trace_site site;
        } block;
        struct {
            uint64_t bytes, allocated, reserved, limit;
            struct trace_site site;
        } pool_oom;
        struct {
            uint32_t thread, python_stack;
            enum trace_outcome kind;
            struct trace_bytes disguise;
        } outcome;
        struct {
            int ordinal;
            uint64_t bytes;
            uint64_t owned; /* UINT64_MAX unless compaction dropped the calls that give it */
        } free_memory;
        struct {
            int where;
            uint64_t reserved, graphs;
        } pools;
        struct {
            int ordinal;
            size_t count;
            struct trace_listed_process list[TRACE_MAX_LISTED];
            bool has_host_pids, is_partial;
            uint64_t not_own; /* in use on the card, less this process's entry; or UINT64_MAX */
        } listing;
        struct host_memory host;
        struct {
            uint32_t status;
            struct trace_bytes function; /* or words of a message */
            struct trace_site site;
            enum trace_error_source source;
        } error;
        struct {
            uint64_t address;
            struct trace_bytes text;
        } label;
        struct trace_bytes phase;
        struct {
            uint64_t address, flags;
            size_t rank;
            uint64_t sizes[TRACE_MAX_RANK];
            struct trace_bytes texts[NAME_TEXT_COUNT];
        } name;
        struct {
            struct trace_bytes kind;
            size_t count;
            struct trace_bytes keys[TRACE_MAX_FACT_FIELDS], values[TRACE_MAX_FACT_FIELDS];
        } program_fact;
        struct trace_bytes naming_shortfall;
        struct {
            uint64_t address, pool[2];
        } segment;
        struct {
            int ordinal;
            double fraction;
        } allocator;
        struct {
            uint64_t until_us, failures;
            bool was_outrun;
        } dropped;
        struct {
            int where;
            uint64_t slice_us;
            uint64_t held[TRACE_HISTORY_POINTS], in_pools[TRACE_HISTORY_POINTS];
        } history;
    };
};

enum trace_problem {
    TRACE_SOUND,
    TRACE_EMPTY,
    TRACE_FOREIGN,
    TRACE_NEWER,
    TRACE_HEADER_CUT,
    TRACE_HEADER_DAMAGED,
    TRACE_CUT,
    TRACE_DAMAGED,
};

/* For each definition, the number of the first that has the same content. */
struct trace_aliases {
    const uint32_t *firsts[RECORD_DEFINITION_END];
    size_t counts[RECORD_DEFINITION_END];
};

static inline uint32_t trace_first_number(const struct trace_aliases *aliases, enum trace_type type,
                                          uint32_t number) {
    return aliases && number < aliases->counts[type] ? aliases->firsts[type][number] : number;
}

/* The records that are nearly all of a trace, as bits. Skipping is several times quicker than
 * reading, but finds no damage inside them. If frees are skipped, blocks' addresses are wrong. */
enum trace_traffic {
    TRAFFIC_CALLS = 1 | 1 << (RECORD_RETURN - RECORD_CALL),
    TRAFFIC_FREES = 1 << (RECORD_BLOCK_FREE - RECORD_CALL),
    TRAFFIC_BLOCKS = 1 << (RECORD_BLOCK - RECORD_CALL) | TRAFFIC_FREES,
    TRAFFIC_ALL = TRAFFIC_CALLS | TRAFFIC_BLOCKS,
};

/* A copy of a reader goes on from the same place. */
struct trace_reader {
    struct trace_header header;
    const uint8_t *data;
    size_t offset, end;
    uint64_t time_us;
    uint64_t block_address;
    enum trace_problem problem;
    const struct trace_aliases *aliases; /* if set, sites are given by those numbers */
    unsigned skips;                      /* enum trace_traffic */
};

/* `data` is aligned, as a mapping or an allocation is. */
enum trace_problem trace_reader_open(struct trace_reader *reader, const void *data, size_t size);

/* Takes a later mapping of the file, so that reading goes on from where it stopped. If that is
 * another trace, or has been compacted or cut meanwhile, it changes nothing and returns false. */
bool trace_reader_extend(struct trace_reader *reader, const void *data, size_t size);

/* Skips records of unknown types. At the end returns false, and `problem` says if it came early. */
bool trace_reader_next(struct trace_reader *reader, struct trace_record *record);
