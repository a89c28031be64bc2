#include "record/memo.h"

#include <stdlib.h>
#include <sys/param.h>

void memo_empty(struct memo *memo, uint64_t stamp) {
    memo->chain_mask = memo->used = memo->count = 0;
    memo->stamp = stamp;
}

/* Splits each chain in two, keeping its order. */
static void double_chains(struct memo *memo) {
    uint32_t chains = memo->chain_mask + 1;
    for (uint32_t chain = 0; chain < chains; chain++) {
        uint32_t *ends[] = {&memo->storage->newest[chain], &memo->storage->newest[chain + chains]};
        for (uint32_t position = memo->storage->newest[chain]; position;) {
            struct memo_entry *entry = (void *)&memo->storage->words[position];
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
    size_t words = howmany(bytes, sizeof(uint64_t));
    if (!memo->storage || memo->count == MEMO_MAX_CHAINS ||
        memo->used + words > MEMO_BYTES / sizeof(uint64_t))
        memo_empty(memo, memo->stamp);
    if (!memo->storage && !(memo->storage = malloc(sizeof *memo->storage)))
        return NULL;
    if (memo->count == 0)
        memo->storage->newest[0] = 0;
    if (2 * memo->count > memo->chain_mask && memo->chain_mask + 1 < MEMO_MAX_CHAINS)
        double_chains(memo);
    uint32_t *newest = &memo->storage->newest[hash >> 32 & memo->chain_mask];
    struct memo_entry *entry = (void *)&memo->storage->words[1 + memo->used];
    *entry = (struct memo_entry){*newest, (uint32_t)(hash >> 32)};
    *newest = 1 + memo->used;
    memo->used += (uint32_t)words;
    memo->count++;
    return entry;
}
