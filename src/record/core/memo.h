/* A table of answers that can be worked out again. It has a fixed size, and empties itself when it
 * is full. The session's lock covers it.
 *
 * PyTorch pushes it out of the processor's caches between two look-ups, so a look-up costs the
 * lines that it touches: one for the slot, and then the key with its answer straight after. A
 * chained table, such as uthash, would visit several other entries on the way. */
#pragma once

#include "record/process/paths.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* In `storage`, an entry is its key's words, their count and the answer. */
struct memo_slot {
    uint32_t hash;
    uint32_t answer; /* an index into `storage`, or 0 if the slot is free */
};

struct memo {
    uint64_t stamp;
    struct memo_slot *slots;
    uint64_t *storage; /* a page of it costs nothing until an answer lies there */
    uint32_t slot_mask, used_slots, used_words, forks;
};

struct memo_key {
    const uint64_t *words;
    size_t count;
    uint64_t folded; /* from 0, by memo_fold with each word */
};

static inline uint64_t memo_fold(uint64_t folded, uint64_t word) {
    return (folded << 13 | folded >> 51) + word;
}

static inline struct memo_key memo_key_of(const uint64_t *words, size_t count) {
    struct memo_key key = {words, count, 0};
    for (size_t i = 0; i < count; i++)
        key.folded = memo_fold(key.folded, words[i]);
    return key;
}

static inline uint32_t memo_hash(const struct memo_key *key) {
    return (key->folded ^ key->folded >> 29) * 0x9e3779b97f4a7c15 >> 32;
}

void memo_empty(struct memo *memo, uint64_t stamp);

/* Drops the answers that were given under any other stamp. */
static inline void memo_require(struct memo *memo, uint64_t stamp) {
    if (RARELY(memo->stamp != stamp))
        memo_empty(memo, stamp);
}

/* Returns room for an answer of `bytes`, or NULL if there is no memory. Earlier answers may go. If
 * one to the same key stays, it is hidden, and `hidden`, if given, is pointed at it. */
void *memo_add(struct memo *memo, const struct memo_key *key, size_t bytes, void **hidden);

static inline bool memo_is_answer_to(const uint64_t *answer, const struct memo_key *key) {
    if (RARELY(answer[-1] != key->count))
        return false;
    const uint64_t *kept = answer - 1 - key->count;
    uint64_t difference = 0;
    for (size_t i = 0; i < key->count; i++)
        difference |= kept[i] ^ key->words[i];
    return difference == 0;
}

/* The key's slot, or the free one that it would take. */
static inline struct memo_slot *memo_slot_of(const struct memo *memo, const struct memo_key *key) {
    uint32_t hash = memo_hash(key);
    for (uint32_t place = hash;; place++) {
        struct memo_slot *slot = &memo->slots[place & memo->slot_mask];
        if (RARELY(!slot->answer) ||
            !RARELY(slot->hash != hash || !memo_is_answer_to(memo->storage + slot->answer, key)))
            return slot;
    }
}

/* The newest answer, or NULL. */
static inline void *memo_find(const struct memo *memo, const struct memo_key *key) {
    uint32_t answer = RARELY(!memo->slots) ? 0 : memo_slot_of(memo, key)->answer;
    return RARELY(!answer) ? NULL : memo->storage + answer;
}
