#include "record/memo.h"

#include <string.h>
#include <sys/param.h>

void memo_empty(struct memo *memo, uint64_t stamp) {
    memo->newest[0] = memo->chain_mask = memo->used = memo->count = 0;
    memo->stamp = stamp;
}

/* Splits each chain in two, keeping its order. */
static void double_chains(struct memo *memo) {
    uint32_t chains = memo->chain_mask + 1;
    for (uint32_t chain = 0; chain < chains; chain++) {
        uint32_t *ends[] = {&memo->newest[chain], &memo->newest[chain + chains]};
        for (uint32_t position = memo->newest[chain]; position;) {
            struct memo_entry *entry = (void *)&memo->words[position];
            int half = (entry->hash & chains) != 0;
            *ends[half] = position;
            ends[half] = &entry->older;
            position = entry->older;
        }
        *ends[0] = *ends[1] = 0;
    }
    memo->chain_mask += chains;
}

void *memo_add(struct memo *memo, uint64_t hash, size_t bytes) {
    size_t words = howmany(bytes, sizeof *memo->words);
    if (memo->count == MEMO_MAX_CHAINS || memo->used + words > MEMO_BYTES / sizeof *memo->words)
        memo_empty(memo, memo->stamp);
    if (2 * memo->count > memo->chain_mask && memo->chain_mask + 1 < MEMO_MAX_CHAINS)
        double_chains(memo);
    uint32_t *newest = &memo->newest[hash >> 32 & memo->chain_mask];
    struct memo_entry *entry = memset(&memo->words[1 + memo->used], 0, bytes);
    *entry = (struct memo_entry){*newest, (uint32_t)(hash >> 32)};
    *newest = 1 + memo->used;
    memo->used += (uint32_t)words;
    memo->count++;
    return entry;
}
