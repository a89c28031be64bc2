#include "record/memo.h"

#include <string.h>
#include <sys/param.h>

/* Keeps the chains short when the answers are small. */
enum { MAX_ANSWERS = 4 << MEMO_CHAIN_BITS };

void memo_empty(struct memo *memo, uint64_t stamp) {
    memset(memo->newest, 0, sizeof memo->newest);
    memo->used = memo->count = 0;
    memo->stamp = stamp;
}

void *memo_add(struct memo *memo, uint64_t hash, size_t bytes) {
    size_t words = howmany(bytes, sizeof *memo->words);
    if (memo->count == MAX_ANSWERS || memo->used + words > MEMO_BYTES / sizeof *memo->words)
        memo_empty(memo, memo->stamp);
    uint32_t *newest = &memo->newest[hash >> (64 - MEMO_CHAIN_BITS)];
    struct memo_entry *entry = memset(&memo->words[1 + memo->used], 0, bytes);
    *entry = (struct memo_entry){*newest, (uint32_t)(hash >> 32)};
    *newest = 1 + memo->used;
    memo->used += (uint32_t)words;
    memo->count++;
    return entry;
}
