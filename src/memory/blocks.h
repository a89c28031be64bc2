/* The blocks that pools hand out, and the segments that they lie in. */
#pragma once

#include "memory/state.h"

/* Two pools can have a block at one address, if one is cut from the other. */
static inline uint64_t block_key(unsigned pool_number, uint64_t address) {
    return address ^ (uint64_t)pool_number << 52;
}

/* The live blocks in no particular order, and then NULL. `*at` begins at 0. */
static inline struct allocation *memory_next_block(const struct memory *memory, size_t *at) {
    return address_map_next(&memory->block_map, at);
}

/* Of any pool; or NULL. */
struct allocation *memory_newest_block_at(const struct memory *memory, uint64_t address);
/* Whether a block from any replay of this process is live here. */
bool memory_holds(const struct memory *memory, const struct allocation *block);
const struct stack_history *memory_stack_history(const struct memory *memory,
                                                 uint32_t python_stack);

/* Where a block at some address lies. The range is NULL if there is none, and the marker is then
 * the reserved range in which the block would be asleep, or NULL. */
struct home {
    struct range *range, *marker;
    uint64_t generation; /* of the ranges that it was found in */
};

const struct home *memory_home_of(struct memory *memory, uint64_t address);

void blocks_init(struct memory *memory);
void blocks_clear(struct memory *memory);
void blocks_add(struct memory *memory, struct trace_origin origin,
                const struct trace_record *record);
void blocks_remove(struct memory *memory, const struct trace_record *record);
/* The driver is about to take back a range of a pool's. */
void blocks_see_release(struct memory *memory, struct range *range,
                        const struct trace_record *record);

/* A new table of the bytes of the live blocks there, by stack_key(). */
GHashTable *memory_blocks_by_stack(struct memory *memory, int where);
