#include "record/core/freed_pairs.h"

#include <sys/mman.h>

enum {
    SLOT_BITS = 15,
    SLOTS = 1 << SLOT_BITS,
    MOST_ADDRESSES = SLOTS / 4 * 3,
    SMALLEST_PAIR = 14, /* bytes of a block and its free */
    CALLERS = 256,
    PEAK_SHARE = 16, /* a peak is marked if it stands out by one part in this many */
};

enum level { BLOCKS, DRIVER, LEVELS };

/* A record is known by 1 + where it begins, so that 0 is none. */
struct allocation {
    uint32_t call, grant; /* a block has no call */
    uint64_t bytes;
};

struct slot {
    uint64_t address;
    uint32_t last_free;
    uint8_t level;
    bool is_used;
    struct allocation live;
};

struct pair {
    uint32_t records[4]; /* the allocation's call and grant, and the free's call and return */
    enum level level;
};

struct call_in_flight {
    uint64_t origin;
    uint32_t record;
    bool frees;
    struct allocation allocation;
};

struct level_state {
    uint32_t barrier; /* the latest record that needs the true state, which no pair may span */
    uint32_t highest_record, largest_record;
    uint64_t bytes, highest, largest;
};

struct freed_pairs {
    struct level_state levels[LEVELS];
    size_t address_count, count;
    uint64_t until_us;
    struct call_in_flight calls[CALLERS];
    struct slot slots[SLOTS];
    struct pair pairs[MAX_STRETCH / SMALLEST_PAIR];
    uint8_t included[MAX_STRETCH / CHAR_BIT + 1];
};

/* NULL once there are too many, and then that address's records stay. */
static struct slot *slot_for(struct freed_pairs *pairs, enum level level, uint64_t address) {
    for (size_t i = address * 0x9e3779b97f4a7c15 >> (64 - SLOT_BITS);; i = (i + 1) % SLOTS) {
        struct slot *slot = &pairs->slots[i];
        if (slot->is_used && slot->address == address && slot->level == level)
            return slot;
        if (slot->is_used)
            continue;
        if (pairs->address_count == MOST_ADDRESSES)
            return NULL;
        pairs->address_count++;
        *slot = (struct slot){.address = address, .level = level, .is_used = true};
        return slot;
    }
}

static void see_grant(struct freed_pairs *pairs, enum level level, uint64_t address,
                      struct allocation allocation) {
    struct slot *slot = slot_for(pairs, level, address);
    if (!slot)
        return;
    struct level_state *state = &pairs->levels[level];
    if (slot->live.grant) /* it replaces one that had no free */
        slot->last_free = 0;
    state->bytes += allocation.bytes - slot->live.bytes;
    slot->live = allocation;
    if (state->bytes > state->highest) {
        state->highest = state->bytes;
        state->highest_record = allocation.grant;
    }
}

static struct allocation take_live(struct level_state *state, struct slot *slot) {
    struct allocation live = slot->live;
    state->bytes -= live.bytes;
    if (live.bytes > state->largest) {
        state->largest = live.bytes;
        state->largest_record = live.grant;
    }
    slot->live = (struct allocation){0};
    return live;
}

/* The first block at an address stays. It may be what shows whose a segment is, or may replace an
 * older block that had no free. */
static void see_block_free(struct freed_pairs *pairs, const struct raw_record *record,
                           uint32_t number) {
    struct slot *slot = slot_for(pairs, BLOCKS, record->block_address);
    if (!slot)
        return;
    struct allocation block = take_live(&pairs->levels[BLOCKS], slot);
    if (!block.grant)
        return;
    if (slot->last_free > pairs->levels[BLOCKS].barrier)
        pairs->pairs[pairs->count++] = (struct pair){{0, block.grant, 0, number}, BLOCKS};
    slot->last_free = number;
}

static void see_block(struct freed_pairs *pairs, const struct raw_record *record, uint32_t number) {
    struct trace_bytes fields = record->fields;
    trace_take_number(&fields);
    trace_take_number(&fields);
    see_grant(pairs, BLOCKS, record->block_address,
              (struct allocation){0, number, trace_take_number(&fields)});
}

/* These return false for a call that is more than a plain allocation or free. */

static bool see_call(struct freed_pairs *pairs, struct trace_bytes fields, uint32_t number) {
    uint64_t origin = trace_take_number(&fields), api = trace_take_number(&fields);
    trace_take_number(&fields);
    uint64_t address = trace_take_number(&fields), bytes = trace_take_number(&fields);
    struct call_in_flight *call = &pairs->calls[origin % CALLERS];
    struct slot *slot = NULL;
    switch (api) {
    case API_MEM_ALLOC:
    case API_MEM_ALLOC_PITCH:
    case API_MEM_ALLOC_MANAGED:
    case API_MEM_ALLOC_ASYNC:
    case API_MEM_ALLOC_HOST:
    case API_MEM_HOST_ALLOC:
        *call = (struct call_in_flight){origin, number, false, {.call = number, .bytes = bytes}};
        return true;
    case API_MEM_FREE:
    case API_MEM_FREE_ASYNC:
    case API_MEM_FREE_HOST:
        /* Another thread may be given the address before this call has returned. */
        slot = slot_for(pairs, DRIVER, address);
        *call = (struct call_in_flight){origin, number, true,
                                        slot ? take_live(&pairs->levels[DRIVER], slot)
                                             : (struct allocation){0}};
        return true;
    default:
        call->record = 0;
        return false;
    }
}

static bool see_return(struct freed_pairs *pairs, const struct raw_record *record,
                       uint32_t number) {
    struct trace_bytes fields = record->fields;
    uint64_t origin = trace_take_number(&fields), status = trace_take_number(&fields);
    struct call_in_flight call = pairs->calls[origin % CALLERS];
    pairs->calls[origin % CALLERS].record = 0;
    if (!call.record || call.origin != origin || status != 0)
        return false;
    struct allocation allocation = call.allocation;
    if (!call.frees) {
        allocation.grant = number;
        see_grant(pairs, DRIVER, trace_take_number(&fields), allocation);
    } else if (allocation.call > pairs->levels[DRIVER].barrier) {
        pairs->pairs[pairs->count++] =
            (struct pair){{allocation.call, allocation.grant, call.record, number}, DRIVER};
    }
    return true;
}

/* Without what it names, a label would go to the allocation around that. */
static void see_label(struct freed_pairs *pairs, struct trace_bytes fields) {
    uint64_t address = trace_take_number(&fields);
    for (enum level level = 0; level < LEVELS; level++) {
        struct slot *slot = slot_for(pairs, level, address);
        if (slot)
            slot->last_free = slot->live.call = 0;
    }
}

static void see(struct freed_pairs *pairs, const struct raw_record *record, uint32_t number,
                bool several_pools) {
    bool bars_blocks = true, bars_driver = true;
    switch (record->type) {
    case RECORD_BLOCK:
    case RECORD_BLOCK_FREE:
        bars_blocks = several_pools;
        if (!several_pools)
            (record->type == RECORD_BLOCK ? see_block : see_block_free)(pairs, record, number);
        break;
    case RECORD_CALL:
        bars_driver = !see_call(pairs, record->fields, number);
        break;
    case RECORD_RETURN:
        bars_driver = !see_return(pairs, record, number);
        break;
    case RECORD_FREE_MEMORY:
    case RECORD_DRIVER_POOLS:
    case RECORD_LISTING:
        bars_blocks = false;
        break;
    case RECORD_LABEL:
        see_label(pairs, record->fields);
        return;
    case RECORD_HOST:
    case RECORD_PHASE:
    case RECORD_DROPPED:
        return;
    default:
        if (record->type < RECORD_DEFINITION_END)
            return;
    }
    if (bars_blocks)
        pairs->levels[BLOCKS].barrier = number;
    if (bars_driver)
        pairs->levels[DRIVER].barrier = number;
}

static bool spans(const struct pair *pair, uint32_t record) {
    return pair->records[1] <= record && record < pair->records[3];
}

/* The level misses the frees of what is older than the stretch, so the moment of the largest
 * temporary counts too. */
static bool spans_peak(const struct pair *pair, const struct level_state *level) {
    uint64_t marked = level->highest / PEAK_SHARE;
    return (level->bytes < level->highest - marked && spans(pair, level->highest_record)) ||
           (level->largest > marked && spans(pair, level->largest_record));
}

static void include_unless_at_peak(struct freed_pairs *pairs, const struct pair *pair) {
    if (spans_peak(pair, &pairs->levels[pair->level]))
        return;
    for (size_t i = 0; i < sizeof pair->records / sizeof *pair->records; i++)
        pairs->included[pair->records[i] / CHAR_BIT] |= 1 << pair->records[i] % CHAR_BIT;
}

struct freed_pairs *freed_pairs_find(struct raw_cursor stretch, size_t eligible,
                                     bool several_pools) {
    struct freed_pairs *pairs = mmap(NULL, sizeof *pairs, PROT_READ | PROT_WRITE,
                                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (pairs == MAP_FAILED)
        return NULL;
    uint64_t start = stretch.position.offset;
    struct raw_record record;
    for (size_t at = 0; at < eligible && at < MAX_STRETCH && raw_record_next(&stretch, &record);
         at = stretch.position.offset - start)
        see(pairs, &record, (uint32_t)at + 1, several_pools);
    pairs->until_us = pairs->count ? stretch.position.time_us + 1 : 0;
    for (size_t i = 0; i < pairs->count; i++)
        include_unless_at_peak(pairs, &pairs->pairs[i]);
    return pairs;
}

bool freed_pairs_include(const struct freed_pairs *pairs, size_t at) {
    return at < MAX_STRETCH && pairs->included[(at + 1) / CHAR_BIT] >> (at + 1) % CHAR_BIT & 1;
}

uint64_t freed_pairs_until_us(const struct freed_pairs *pairs) { return pairs->until_us; }

void freed_pairs_free(struct freed_pairs *pairs) { munmap(pairs, sizeof *pairs); }
