/* A table of answers that can be worked out again. It has a fixed size, and empties itself when it
 * is full. The session's lock covers it. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum { MEMO_MAX_CHAINS = 1 << 14, MEMO_BYTES = 4 << 20 };

/* Each answer begins with this. */
struct __attribute__((may_alias)) memo_entry {
    uint32_t older; /* in the same chain */
    uint32_t hash;
};

/* Positions count words from 1. A page of this costs nothing until an answer lies there. */
struct memo_storage {
    uint32_t newest[MEMO_MAX_CHAINS];
    uint64_t words[1 + MEMO_BYTES / sizeof(uint64_t)];
};

struct memo {
    uint64_t stamp;
    uint32_t used, count;
    uint32_t chain_mask; /* few chains for few answers, so that they stay in the cache */
    struct memo_storage *storage;
};

void memo_empty(struct memo *memo, uint64_t stamp);

/* Returns room for an answer of `bytes`, its memo_entry included, or NULL if there is no memory.
 * Earlier answers may go. */
void *memo_add(struct memo *memo, uint64_t hash, size_t bytes);

/* Drops the answers that were given under any other stamp. */
static inline void memo_require(struct memo *memo, uint64_t stamp) {
    if (memo->stamp != stamp)
        memo_empty(memo, stamp);
}

/* Only the upper half of a hash is used. */
static inline uint64_t memo_hash(uint64_t word) { return (word ^ word >> 29) * 0x9e3779b97f4a7c15; }

/* The answers with this hash, from the newest: pass NULL, then the one before. */
static inline void *memo_next(struct memo *memo, uint64_t hash, const void *previous) {
    if (!memo->count)
        return NULL;
    uint32_t position = previous ? ((const struct memo_entry *)previous)->older
                                 : memo->storage->newest[hash >> 32 & memo->chain_mask];
    while (position) {
        struct memo_entry *entry = (void *)&memo->storage->words[position];
        if (entry->hash == hash >> 32)
            return entry;
        position = entry->older;
    }
    return NULL;
}
