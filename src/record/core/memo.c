#include "record/core/memo.h"

#include "record/core/session.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
    WORD = sizeof(uint64_t),
    STORAGE_WORDS = (4 << 20) / WORD,
    MOST_KEYS = 1 << 15,
    FIRST_SLOTS = 256,
    /* With so few in use, a key is nearly always in the first slot that is tried. */
    SLOTS_PER_KEY = 4,
};

RARE_PATH void memo_empty(struct memo *memo, uint64_t stamp) {
    /* At a fork another thread may have been changing the table, so a child drops it unread. */
    if (memo->forks == session_forks())
        free(memo->slots);
    memo->slots = NULL;
    memo->used_slots = memo->used_words = 0;
    memo->stamp = stamp;
    memo->forks = session_forks();
}

static bool grow(struct memo *memo) {
    uint32_t old_count = memo->slots ? memo->slot_mask + 1 : 0;
    uint32_t mask = MAX(2 * old_count, FIRST_SLOTS) - 1;
    struct memo_slot *slots = calloc((size_t)mask + 1, sizeof *slots);
    if (!slots)
        return false;
    for (uint32_t i = 0; i < old_count; i++) {
        if (!memo->slots[i].answer)
            continue;
        uint32_t place = memo->slots[i].hash;
        while (slots[place & mask].answer)
            place++;
        slots[place & mask] = memo->slots[i];
    }
    free(memo->slots);
    memo->slots = slots;
    memo->slot_mask = mask;
    return true;
}

SIDE_PATH void *memo_add(struct memo *memo, const struct memo_key *key, size_t bytes,
                         void **hidden) {
    size_t words = key->count + 1 + howmany(bytes, WORD);
    if (memo->used_words + words > STORAGE_WORDS || memo->used_slots == MOST_KEYS)
        memo_empty(memo, memo->stamp);
    if (!memo->storage && !(memo->storage = malloc((size_t)STORAGE_WORDS * WORD)))
        return NULL;
    if ((!memo->slots || memo->used_slots * SLOTS_PER_KEY > memo->slot_mask) && !grow(memo))
        return NULL;

    struct memo_slot *slot = memo_slot_of(memo, key);
    if (hidden)
        *hidden = slot->answer ? memo->storage + slot->answer : NULL;
    memo->used_slots += !slot->answer;
    uint64_t *entry = memcpy(memo->storage + memo->used_words, key->words, key->count * WORD);
    entry[key->count] = key->count;
    *slot = (struct memo_slot){memo_hash(key), memo->used_words + (uint32_t)key->count + 1};
    memo->used_words += words;
    return memo->storage + slot->answer;
}
